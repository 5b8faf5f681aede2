// Package allowfrom refuses the clients whose address is outside a list of ranges. It runs in the
// first half.
package allowfrom

import (
	"errors"
	"net/netip"
	"slices"

	"tandem/internal/exchange"
)

var errOutside = errors.New("the client's address is not in allowFrom")

// filter has its ranges in order, and none inside another.
type filter struct{ ranges []netip.Prefix }

// New returns the filter. The ranges are masked.
func New(ranges []netip.Prefix) exchange.Filter {
	f := new(filter)
	for _, r := range slices.SortedFunc(slices.Values(ranges), netip.Prefix.Compare) {
		if last := len(f.ranges) - 1; last < 0 || !f.ranges[last].Overlaps(r) {
			f.ranges = append(f.ranges, r)
		}
	}
	return f
}

func (f *filter) Request(x *exchange.Exchange) exchange.Verdict {
	i, starts := slices.BinarySearchFunc(f.ranges, x.Client, func(r netip.Prefix, client netip.Addr) int { return r.Addr().Compare(client) })
	if starts || i > 0 && f.ranges[i-1].Contains(x.Client) {
		return exchange.Continue
	}
	return x.Refuse(exchange.Forbidden, errOutside)
}

func (*filter) Response(*exchange.Exchange) {}
