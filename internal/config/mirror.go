package config

import (
	"fmt"
	"slices"
)

// MirrorProblems finds the mirrors whose copies could slow or fail real requests.
func (c *Config) MirrorProblems() (problems Problems) {
	serving := map[*Backend]bool{}
	for _, r := range c.Routes {
		serving[r.Backend] = true
		for _, share := range r.Split {
			serving[share.Backend] = serving[share.Backend] || share.Weight > 0
		}
	}
	warned := map[Pos]bool{} // routes share a mirror that they inherit
	for _, r := range c.Routes {
		if !r.Mirrors() {
			continue
		}
		b := r.Mirror.Backend
		if i := slices.IndexFunc(r.Split, func(s Share) bool { return s.Backend == b && s.Weight > 0 }); i >= 0 {
			problems = append(problems, Problem{Pos: r.Split[i].Pos, Message: "this backend of the split is also the route's mirror, " +
				"so it would get some requests twice; mirror to another, or set mirror: none on the route"})
		} else if serving[b] && (b.Concurrency != nil || b.CircuitBreaker != nil || b.Eject != nil) && !warned[r.Mirror.Pos] {
			warned[r.Mirror.Pos] = true
			problems = append(problems, Problem{Pos: r.Mirror.Pos, Warning: true, Message: fmt.Sprintf("the backend %s also serves real requests, "+
				"and copies count for its concurrency, circuitBreaker and eject; give the mirror a backend of its own", b.Name)})
		}
	}
	return problems
}

// Mirrors reports whether requests are copied. A mirror that a route inherits may be its own backend.
func (s *Settings) Mirrors() bool {
	return s.Mirror != nil && s.Proxies() && s.Mirror.Backend != s.Backend
}
