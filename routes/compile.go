// Package routes compiles a configuration into a table that chooses each request's route, and
// explains that choice. Compile and Explain may take long, so no reactor calls them. A Table never
// changes, and every first half may dispatch through it at once.
package routes

import (
	"cmp"
	"net/netip"
	"slices"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/placeholder"
)

// Table is the routes of one configuration.
type Table struct {
	hosts   hostIndex
	trusted []netip.Prefix
	rules   []*rule // in order of rank
	cfg     *config.Config
}

// Compile builds the table. The problems are sorted, and the table is nil if any is an error.
// If live is nil the table can explain, but not serve.
func Compile(cfg *config.Config, live *Live) (*Table, config.Problems) {
	t := &Table{cfg: cfg, trusted: cfg.ClientIP.TrustedProxies}
	var problems config.Problems
	var links []link
	for _, route := range cfg.Routes {
		var scope placeholder.Scope
		patterns := parsePatterns(route, &scope)
		b := builder{cfg: cfg, route: route, name: cmp.Or(route.Name, patterns[0].text.Redacted()), scope: &scope, live: live}
		var chains []*exchange.Route
		for _, p := range patterns {
			// Only a prefix rewrite depends on which pattern matched.
			if chains == nil || route.Rewrite != nil && route.Rewrite.Prefix != nil {
				chains = append(chains, b.chain(&p))
			}
			t.rules = append(t.rules, &rule{
				conditions: countConditions(route), route: chains[len(chains)-1], config: route, params: scope.Params, pattern: p,
			})
		}
		if route.Proxies() {
			links = append(links, newLink(chains, &scope))
		}
		problems = append(problems, scope.Problems...)
	}
	if problems.HasErrors() {
		return nil, problems.Sorted()
	}
	if live != nil {
		for _, l := range links {
			l.connect(live.Proxy)
		}
	}
	slices.SortStableFunc(t.rules, precedence)
	for rank, r := range t.rules {
		r.rank = rank
	}
	t.hosts = newHostIndex(t.rules)
	return t, slices.Concat(problems, t.shadowed(), t.unguarded()).Sorted()
}
