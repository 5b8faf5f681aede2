package routes

import (
	"tandem/internal/config"
	"tandem/internal/exchange"
)

func (b *builder) allowFrom() []exchange.Filter { return nil }

func (b *builder) auth() []exchange.Filter { return nil }

// accessRows describes the settings for explain.
func accessRows(*config.Route) []string { return nil }

// unguarded warns of the routes that open a hole in a protected one.
func (t *Table) unguarded() config.Problems { return nil }
