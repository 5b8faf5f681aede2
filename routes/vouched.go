package routes

import (
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/filters/auth"
	"tandem/internal/filters/headers"
	"tandem/internal/placeholder"
)

// dropVouched removes a client's own values of the fields in which the route says who is calling.
// A plain set does that by itself, but an add does not, nor does a set whose condition fails.
// Credentials are the client's to send, and so is a field that the edit's condition asks about.
func (b *builder) dropVouched(carriers []*auth.Carrier) []exchange.Filter {
	credentials := credentialFields(carriers)
	var vouched []config.Text
	for _, edit := range b.route.RequestHeaders {
		conditions, fields := slices.Concat(edit.When, edit.Unless), edit.Add
		if len(conditions) > 0 {
			fields = slices.Concat(edit.Set, edit.Add)
		}
		byCaller := slices.ContainsFunc(conditions, func(c config.Condition) bool { return placeholder.ReadsCaller(c.Value) })
		for _, field := range fields {
			same := func(name string) bool { return strings.EqualFold(name, field.Name.Value) }
			asked := func(c config.Condition) bool {
				return same(c.Header.Value) || strings.Contains(strings.ToLower(c.Value.Value), strings.ToLower("{header."+field.Name.Value+"}"))
			}
			if (byCaller || placeholder.ReadsCaller(field.Value)) && !slices.ContainsFunc(credentials, same) && !slices.ContainsFunc(conditions, asked) {
				vouched = append(vouched, field.Name)
			}
		}
	}
	if vouched == nil {
		return nil
	}
	return []exchange.Filter{headers.Request([]config.HeaderEdit{{Remove: vouched}}, b.scope)}
}
