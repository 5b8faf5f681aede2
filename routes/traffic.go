package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/filters/cors"
	"tandem/internal/filters/ratelimit"
)

func (b *builder) corsPolicy() *cors.Policy { return cors.New(b.route.CORS, b.route.Methods, b.scope) }

func (b *builder) corsFields() []exchange.Filter {
	if b.route.CORS == nil {
		return nil
	}
	b.warnOfLostVary()
	return []exchange.Filter{b.corsPolicy()}
}

// warnOfLostVary looks at the edits, which run after the policy has added its fields.
func (b *builder) warnOfLostVary() {
	if slices.Contains(b.route.CORS.Origins(), "*") {
		return
	}
	for _, edit := range b.route.ResponseHeaders {
		dropped := slices.Clone(edit.Remove)
		for _, pair := range edit.Set {
			if !strings.Contains(strings.ToLower(pair.Value.Value), "origin") && pair.Value.Value != "*" {
				dropped = append(dropped, pair.Name)
			}
		}
		for _, name := range dropped {
			if strings.EqualFold(name.Value, "Vary") {
				b.scope.Warnf(name.Pos, "this edit drops the Vary: Origin that cors needs, so a cache could give one origin's reply to another; use add, or set a value that has Origin")
			}
		}
	}
}

func (b *builder) preflight() []exchange.Filter {
	if b.route.CORS == nil {
		return nil
	}
	return []exchange.Filter{b.corsPolicy().Preflights()}
}

// rateLimits ends with the hiding of credentials, since a limit's key may read one.
func (b *builder) rateLimits() []exchange.Filter {
	if b.route.RateLimit == nil {
		return b.hiding()
	}
	at := ratelimit.Place{Owner: identity(b.route), Scope: b.scope, Redis: b.cfg.Redis}
	if b.live != nil {
		at.State = b.live.State
	}
	return append([]exchange.Filter{ratelimit.New(b.route.RateLimit, at)}, b.hiding()...)
}

// identity tells a route from all others wherever it stands in the file: by its name, or else by what
// it matches. The names of keys in Redis depend on it.
func identity(route *config.Route) string {
	if route.Name != "" {
		return "route " + route.Name
	}
	conditions := [][]string{route.Listeners, route.Methods}
	for _, list := range [][]config.Text{route.Hosts, route.Path, route.Exact, route.Template, route.Regex} {
		var values []string
		for _, text := range list {
			values = append(values, text.Value)
		}
		conditions = append(conditions, values)
	}
	for _, list := range []config.Pairs{route.Headers, route.Query} {
		var values []string
		for _, pair := range list {
			values = append(values, pair.Name.Value, pair.Value.Value)
		}
		conditions = append(conditions, values)
	}
	return fmt.Sprintf("match %+q", conditions)
}

// trafficRows describes the settings for explain.
func trafficRows(route *config.Route) (lines []string) {
	if route.CORS != nil {
		lines = append(lines, row("cors", describeCORS(route.CORS)))
	}
	if route.RateLimit != nil {
		lines = append(lines, row("rateLimit", describeLimit(route.RateLimit)))
	}
	return lines
}

func describeCORS(c *config.CORS) string {
	parts := []string{"origins " + strings.Join(texts(c.AllowOrigins), ", ")}
	for i, list := range [][]config.Text{c.AllowMethods, c.AllowHeaders, c.ExposeHeaders} {
		if len(list) > 0 {
			parts = append(parts, []string{"methods ", "headers ", "exposes "}[i]+strings.Join(texts(list), ", "))
		}
	}
	if c.AllowCredentials {
		parts = append(parts, "with credentials")
	}
	if c.MaxAge != nil && *c.MaxAge > 0 {
		parts = append(parts, "maxAge "+duration(*c.MaxAge))
	}
	return strings.Join(parts, "; ")
}

func describeLimit(l *config.RateLimit) string {
	text := fmt.Sprintf("%d per %s, burst %d, by %s, then %d", l.Requests, duration(l.Per), l.Capacity(), cmp.Or(l.Key.Redacted(), "{client.ip}"), l.Status)
	if l.Name.Value != "" {
		text += "; shared with the limits named " + l.Name.Redacted()
	}
	if l.Store == config.StoreRedis {
		text += "; in Redis, onError " + string(l.OnError)
	}
	return text
}
