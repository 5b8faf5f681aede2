package routes

import (
	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/filters/allowfrom"
	"tandem/internal/filters/apikey"
	"tandem/internal/filters/auth"
	"tandem/internal/lasting"
)

func (b *builder) allowFrom() []exchange.Filter {
	if len(b.route.AllowFrom) == 0 {
		return nil
	}
	return []exchange.Filter{allowfrom.New(b.route.AllowFrom)}
}

func (b *builder) auth() (filters []exchange.Filter) {
	b.scope.KnowVars(b.cfg.ConsumerVars)
	cfg := b.route.Auth
	if cfg == nil {
		return nil
	}
	carrier := &auth.Carrier{Places: cfg.APIKey.Places, Word: auth.Bearer}
	filters = append(filters, auth.New(cfg, b.scope.Name(cfg.Realm), []auth.Kind{apikey.New(carrier, b.consumers())}))
	if cfg.HideCredentials {
		filters = append(filters, &auth.Hide{Carriers: []*auth.Carrier{carrier}})
	}
	return filters
}

// consumersKey lets the routes of one configuration share an index.
type consumersKey struct{ cfg *config.Config }

func (b *builder) consumers() *auth.Consumers {
	switch {
	case b.live != nil:
		return lasting.Get(b.live.State, consumersKey{b.cfg}, func() *auth.Consumers { return auth.NewConsumers(b.cfg.Consumers, false) })
	case b.scope.Redact:
		return auth.NewConsumers(b.cfg.Consumers, true)
	}
	return auth.NewConsumers(nil, true) // the chain is only being checked
}

// accessRows describes the settings for explain.
func accessRows(*config.Route) []string { return nil }

// unguarded warns of the routes that open a hole in a protected one.
func (t *Table) unguarded() config.Problems { return nil }
