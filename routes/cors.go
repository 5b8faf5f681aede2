package routes

import (
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/filters/cors"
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
