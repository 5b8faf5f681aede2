package resilience

import (
	"fmt"
	"time"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/proxies"
	"tandem/loadtest/internal/report"
)

func tail() scenario {
	const (
		service               = 20 * time.Millisecond
		slowShare, slowFactor = 0.02, 20
		rate                  = 400
		leastCut, mostExtra   = 5, 10
	)
	unhedged := entrant{name: "unhedged", kind: proxies.Extended, colour: report.Slate, baseline: true}
	return scenario{
		name: "tail", title: "A slow tail",
		method: []string{
			fmt.Sprintf("Three endpoints take %s for a call, but %g%% of calls, at random, take %d times as long. Clients send %d a second.",
				service, 100*slowShare, slowFactor, rate),
			"The gateway hedges with its defaults, and finds the delay itself; unhedged is the gateway without that. HAProxy cannot " +
				"hedge, so it is told to give a call up after twice the usual time and try elsewhere. That also cuts the tail, " +
				"but would fail every request if the upstream became that slow.",
		},
		target:   fmt.Sprintf("a p99 at least %d times lower than unhedged, for at most %d%% more calls.", leastCut, mostExtra),
		learns:   true,
		relative: true,
		upstream: modelled(3, func() origin.Model {
			return origin.Unlimited(origin.Jittered(service, slowShare, slowFactor))
		}),
		streams: []load.Stream{{Name: "clients", Rate: rate, Path: "/"}},
		entrants: append([]entrant{unhedged}, lineUp(
			proxies.Tuning{Route: []string{"hedge: {after: p95, budget: 0.1}"}},
			proxies.Tuning{Backend: []string{
				fmt.Sprintf("timeout server %s", 2*service), "retries 3", "retry-on all-retryable-errors", "option redispatch 1",
			}},
		)...),
		meets: func(f findings, r run) bool {
			return f.cut(r) >= leastCut && r.extraCalls() <= mostExtra
		},
		head: []string{"p50 ms", "p99 ms", "p99 cut, times", "more calls, %", "failed"},
		cells: func(f findings, r run) []string {
			s := r.Streams[0]
			return append(numbers(s.Millis[50], s.Millis[99], f.cut(r), r.extraCalls()), s.failures())
		},
		charts: func(f findings) []report.Chart {
			return []report.Chart{
				f.bars("p99, ms", "lower is better; the stroke is the target", f.baselineP99()/leastCut,
					func(r run) float64 { return r.Streams[0].Millis[99] }),
				f.bars("More calls than requests, %", "lower is better; the stroke is the target", mostExtra, run.extraCalls),
				f.lines("The tail, ms", "lower is better; 1 is p99 and 10 is p90", "% of requests that take longer",
					func(r run) (points []report.Point) {
						for slower := 1; slower <= 10; slower++ {
							points = append(points, report.Point{X: float64(slower), Y: r.Streams[0].Millis[100-slower]})
						}
						return points
					}),
			}
		},
	}
}

// baselineP99 is 0 if there is no baseline to compare with.
func (f findings) baselineP99() float64 {
	for _, r := range f.Runs {
		if r.Verdict == baseline {
			return r.Streams[0].Millis[99]
		}
	}
	return 0
}

func (f findings) cut(r run) float64 { return f.baselineP99() / r.Streams[0].Millis[99] }

// extraCalls is in percent.
func (r run) extraCalls() float64 { return 100 * float64(r.Calls-r.Requests) / float64(r.Requests) }
