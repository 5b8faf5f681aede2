// Package split is the action that shares a route's requests between backends. The first half of
// any request may call it.
package split

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"tandem/internal/exchange"
)

// Arm is the route as it goes on to one backend.
type Arm struct {
	Route  *exchange.Route
	Weight int
}

type split struct {
	routes []*exchange.Route
	ends   []uint64 // the running total of the weights
	turn   atomic.Uint64
}

// New returns the action. Some weight must be above 0.
func New(arms []Arm) exchange.Action {
	s, total := new(split), uint64(0)
	for _, arm := range arms {
		if arm.Weight > 0 {
			total += uint64(arm.Weight)
			s.routes, s.ends = append(s.routes, arm.Route), append(s.ends, total)
		}
	}
	return s
}

// goldenStep is 2⁶⁴ divided by the golden ratio. Its multiples spread more evenly than random
// numbers, so that even a short run of requests keeps to the weights.
const goldenStep = 0x9e3779b97f4a7c15

// Start goes on along one arm. That has the filters which have just run, so only its action is left.
func (s *split) Start(x *exchange.Exchange) {
	point, _ := bits.Mul64(s.turn.Add(goldenStep), s.ends[len(s.ends)-1])
	i, _ := slices.BinarySearch(s.ends, point+1)
	x.Begin(s.routes[i])
}
