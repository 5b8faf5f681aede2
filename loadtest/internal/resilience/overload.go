package resilience

import (
	"context"
	"fmt"
	"sync"
	"time"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/proxies"
	"tandem/loadtest/internal/report"
)

// level is the goodput of the upstream alone, with a fixed number of requests open.
type level struct {
	Concurrency int     `json:"concurrency"`
	Goodput     float64 `json:"goodputPerSecond"`
}

const (
	contendedWork     = 50 * time.Millisecond
	bestConcurrency   = 20
	contendedCapacity = float64(bestConcurrency * time.Second / (2 * contendedWork))
)

func overload() scenario {
	const work, best, capacity, share = contendedWork, bestConcurrency, contendedCapacity, 0.9
	model := func() origin.Model { return origin.Contended(best, origin.Jittered(work, 0, 0)) }
	return scenario{
		name: "overload", title: "An upstream that slows as its concurrency grows",
		method: []string{
			fmt.Sprintf("A request needs %s, and while n are open each runs 1 + (n/%d)² times slower. So goodput peaks with %[2]d open, "+
				"at %g a second in theory, and then falls. The best is measured first, with no proxy, and the higher of the two figures counts. "+
				"Clients then send %g a second.",
				work, best, capacity, 3*capacity),
			"The gateway is given no limit. HAProxy has no adaptive one: haproxy is told the best concurrency, which shows " +
				"what a perfect hand-set limit gives, and haproxy-4x is told four times as much.",
		},
		target: fmt.Sprintf("at least %g%% of the upstream's best goodput; for the gateway, with no hand-set limit.", 100*share),
		learns: true,
		calibrate: func(ctx context.Context, length time.Duration) ([]level, error) {
			return measureLevels(ctx, model, length, best/4, best/2, best*4/5, best, best*5/4, 2*best, 4*best)
		},
		upstream: modelled(1, model),
		streams:  []load.Stream{{Name: "clients", Rate: 3 * capacity, Path: "/"}},
		entrants: lineUp(
			proxies.Tuning{Backend: []string{fmt.Sprintf("concurrency: {adaptive: true, queueTimeout: %s}", queueTimeout)}},
			haproxyQueue(best),
			entrant{name: "haproxy-4x", tuning: haproxyQueue(4 * best)},
		),
		meets: func(f findings, r run) bool { return r.Streams[0].Goodput >= share*f.best() },
		head:  []string{"good/s", "upstream alone", "% of best", "% with the warm-up", "open at upstream", "failed"},
		cells: func(f findings, r run) []string {
			s := r.Streams[0]
			return append(numbers(s.Goodput, f.measuredBest(), 100*s.Goodput/f.best(), 100*s.WholeGoodput/f.best(), r.MedianOpen), s.failures())
		},
		charts: func(f findings) []report.Chart {
			alone := report.Series{Name: "no proxy", Colour: report.Slate}
			for _, l := range f.Direct {
				alone.Points = append(alone.Points, report.Point{X: float64(l.Concurrency), Y: l.Goodput})
			}
			const ceiling = 5 * best
			return []report.Chart{
				f.bars("Good replies a second", "higher is better; the stroke is the target", share*f.best(),
					func(r run) float64 { return r.Streams[0].Goodput }),
				report.Lines{
					Title: "The upstream alone: good replies a second", Subtitle: "its best is " + report.Number(f.measuredBest()),
					XLabel: "requests open", Series: []report.Series{alone},
				},
				f.goodput("Good replies a second", 0),
				f.lines("Requests open at the upstream", fmt.Sprintf("%d is best; cut off at %d", best, ceiling), "seconds",
					func(r run) (points []report.Point) {
						for _, open := range r.Open {
							points = append(points, report.Point{X: open.At, Y: min(open.Value, ceiling)})
						}
						return points
					}),
			}
		},
	}
}

// measureLevels runs all the concurrencies at once, each against an upstream of its own.
func measureLevels(ctx context.Context, model func() origin.Model, length time.Duration, concurrencies ...int) ([]level, error) {
	levels := make([]level, len(concurrencies))
	var running sync.WaitGroup
	for i, users := range concurrencies {
		cluster, err := origin.ListenCluster(1, model())
		if err != nil {
			running.Wait()
			return nil, err
		}
		running.Go(func() {
			defer cluster.Close()
			levels[i] = level{users, load.Throughput(ctx, cluster.Addresses[0], users, time.Second, length)}
		})
	}
	running.Wait()
	return levels, nil
}

// best is never below the model's capacity, or a machine that is busy during the direct measurement would
// lower the target.
func (f findings) best() float64 { return max(f.measuredBest(), contendedCapacity) }

func (f findings) measuredBest() float64 {
	best := 0.0
	for _, l := range f.Direct {
		best = max(best, l.Goodput)
	}
	return best
}
