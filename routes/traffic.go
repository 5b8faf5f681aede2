package routes

import (
	"tandem/internal/config"
	"tandem/internal/exchange"
)

func (b *builder) corsFields() []exchange.Filter { return nil }

func (b *builder) preflight() []exchange.Filter { return nil }

func (b *builder) rateLimits() []exchange.Filter { return nil }

// trafficRows describes the settings for explain.
func trafficRows(*config.Route) []string { return nil }
