// Package routes compiles a configuration into a table that chooses each request's route, and
// explains that choice. Compile and Explain may take long, so no reactor calls them. A Table never
// changes, and every first half may dispatch through it at once.
package routes

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/filters/bodylimit"
	"tandem/internal/filters/headers"
	"tandem/internal/filters/redirect"
	"tandem/internal/filters/respond"
	"tandem/internal/filters/rewrite"
	"tandem/internal/placeholder"
)

// Table is the routes of one configuration.
type Table struct {
	hosts     hostIndex
	trusted   []netip.Prefix
	rules     []*rule // in order of rank
	listeners []*config.Listener
}

// Compile builds the table. The problems are sorted, and the table is nil if any is an error.
//
// proxy makes the action for each backend of each route. It is called in file order, and only if
// there is no error. If it is nil the table can explain, but not dispatch to a backend.
func Compile(cfg *config.Config, proxy func(exchange.Destination) exchange.Action) (*Table, config.Problems) {
	t := &Table{trusted: cfg.ClientIP.TrustedProxies, listeners: cfg.Listeners}
	var problems config.Problems
	var links []link
	for _, route := range cfg.Routes {
		var scope placeholder.Scope
		patterns := parsePatterns(route, &scope)
		name := cmp.Or(route.Name, patterns[0].text.Redacted())
		var chains []*exchange.Route
		for _, p := range patterns {
			// Only a prefix rewrite depends on which pattern matched.
			if chains == nil || route.Rewrite != nil && route.Rewrite.Prefix != nil {
				chains = append(chains, newChain(name, route, &p, &scope))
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
	if proxy != nil {
		for _, l := range links {
			l.connect(proxy)
		}
	}
	slices.SortStableFunc(t.rules, precedence)
	for rank, r := range t.rules {
		r.rank = rank
	}
	t.hosts = newHostIndex(t.rules)
	return t, append(problems, t.shadowed()...).Sorted()
}

// newChain builds the filters that a route uses, and its action unless that is a backend.
func newChain(name string, route *config.Route, matched *pattern, scope *placeholder.Scope) *exchange.Route {
	chain := &exchange.Route{Name: name, Settings: &route.Settings}
	if len(route.ResponseHeaders) > 0 {
		chain.Filters = append(chain.Filters, headers.Response(route.ResponseHeaders, scope))
	}
	if route.MaxBody > 0 {
		chain.Filters = append(chain.Filters, bodylimit.New(route.MaxBody))
	}
	if route.Rewrite != nil {
		chain.Filters = append(chain.Filters, newRewrite(route.Rewrite, matched, scope))
	}
	if len(route.RequestHeaders) > 0 {
		chain.Filters = append(chain.Filters, headers.Request(route.RequestHeaders, scope))
	}
	switch {
	case route.Respond != nil:
		chain.Action = respond.New(route.Respond, scope)
	case route.Redirect != nil:
		chain.Action = redirect.New(route.Redirect, scope)
	}
	return chain
}

func newRewrite(cfg *config.Rewrite, matched *pattern, scope *placeholder.Scope) exchange.Filter {
	if cfg.Prefix != nil && matched.kind.class() == template {
		scope.Errorf(cfg.Prefix.Pos, "rewrite.prefix has no prefix to replace, for the route on line %d matches by %s; use rewrite.path with {params.NAME}, or match by path",
			matched.text.Pos.Line, matched.kind)
	}
	count := strings.Count(matched.key, "/")
	if matched.extent == anything {
		count-- // the final slash of "/api/" begins the rest
	}
	return rewrite.New(cfg, count, scope)
}
