package routes

import (
	"tandem/internal/config"
	"tandem/internal/exchange"
)

func (b *builder) cache() []exchange.Filter { return nil }

// cacheRows describes the settings for explain.
func cacheRows(*config.Route) []string { return nil }
