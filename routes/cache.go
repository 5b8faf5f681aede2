package routes

import (
	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/filters/cache"
)

func (b *builder) cache() []exchange.Filter { return b.cacheFor(b.route.Cache, "") }

// cacheFor returns the filters, if any, that end a chain with this cache. For one of a route's
// sub-calls, call tells it from the others, and backends are where it goes.
func (b *builder) cacheFor(cfg *config.Cache, call string, backends ...*config.Backend) []exchange.Filter {
	if cfg == nil {
		return nil
	}
	at := cache.Place{Size: b.cfg.CacheSize, Route: b.name, Owner: identity(b.route) + "\n" + call}
	for _, backend := range backends {
		at.Owner += "\n" + backend.Name
	}
	if b.live != nil {
		at.State = b.live.State
	}
	return []exchange.Filter{cache.New(cfg, at)}
}

// cacheRows describes the settings for explain.
func cacheRows(*config.Route) []string { return nil }
