package soak

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// summarize prints each model's counts and findings, and returns an error unless all have passed.
func summarize(out io.Writer, options Options, soaks []*soak) error {
	var err error
	for _, s := range soaks {
		s.ledger.print(out, s.elapsed)
		if len(s.rests) > 0 {
			fmt.Fprintf(out, "  at the start: %v\n  most in %d rests: %v\n", s.base.cold, len(s.rests), most(s.rests))
		}
		if s.err != nil {
			err = errors.Join(err, fmt.Errorf("%s was not finished: %w", s.ledger.model, s.err))
		}
		failures := s.ledger.failed()
		for _, c := range slices.Sorted(maps.Keys(failures)) {
			err = errors.Join(err, fmt.Errorf("%s: %s (%d); see %s", s.ledger.model, c, failures[c], s.dir))
		}
	}
	verdict := "passed"
	if err != nil {
		verdict = "FAILED"
	}
	fmt.Fprintf(out, "%s with --seed %d --duration %v\n", verdict, options.Seed, options.Duration)
	return err
}

func most(rests []holdings) (top holdings) {
	for _, h := range rests {
		top.descriptors, top.goroutines, top.heap = max(top.descriptors, h.descriptors), max(top.goroutines, h.goroutines), max(top.heap, h.heap)
	}
	return top
}

func (l *ledger) print(out io.Writer, elapsed time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintf(out, "%s: %d request ids in %v\n", l.model, len(l.requests), elapsed.Round(time.Second))
	for _, g := range []group{succeeded, paths, effects, upstreamFaults, clientFaults, disturbances, gatewayErrors} {
		var counts []string
		for t, count := range l.counts {
			if t.group == g {
				counts = append(counts, fmt.Sprintf("%s %d", t.name, count))
			}
		}
		if slices.Sort(counts); len(counts) > 0 {
			fmt.Fprintf(out, "  %s: %s\n", g, strings.Join(counts, ", "))
		}
	}
	for _, finding := range l.findings {
		fmt.Fprintf(out, "  FAILED: %s\n", finding)
	}
}
