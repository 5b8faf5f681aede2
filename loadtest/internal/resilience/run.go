package resilience

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/proxies"
)

type verdict string

const (
	met      verdict = "met"
	missed   verdict = "missed"
	baseline verdict = "baseline"
	notRun   verdict = "did not run"
)

// run is one entrant's pass through one scenario.
type run struct {
	entrant entrant

	Name    string    `json:"name"`
	Verdict verdict   `json:"verdict"`
	Failure string    `json:"failure,omitempty"` // why the run gave no figures
	Streams []summary `json:"streams,omitempty"`
	// Calls and Requests are what the upstream got and what the clients sent, the warm-up included.
	Calls    int `json:"upstreamCalls,omitempty"`
	Requests int `json:"clientRequests"`
	// Open is the requests at the upstream, sampled throughout, and MedianOpen their median after the warm-up.
	Open       []reading `json:"openAtUpstream,omitempty"`
	MedianOpen float64   `json:"medianOpenAtUpstream,omitempty"`
	// StruckAt is when an endpoint was killed, in seconds.
	StruckAt float64 `json:"killedAtSeconds,omitempty"`
}

type reading struct {
	At    float64 `json:"seconds"`
	Value float64 `json:"value"`
}

// window is the measured part of a run, which starts at 0 and ends at until.
type window struct{ from, until time.Duration }

// measure sends the scenario's load through a fresh proxy to a fresh upstream.
func (b bench) measure(ctx context.Context, s scenario, program proxies.Program, r *run) error {
	dir := filepath.Join(b.logs, s.name+"-"+r.Name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	up, err := s.upstream(ctx, dir)
	if err != nil {
		return err
	}
	defer up.stop()
	setup := proxies.Forward(up.addresses...)
	setup.Dir, setup.Tuning = dir, r.entrant.tuning
	server, err := program.Start(ctx, setup)
	if err != nil {
		return err
	}
	defer server.Stop()

	measured := window{until: b.duration}
	if s.learns {
		warmUp := b.duration * 3 / 10
		measured = window{from: warmUp, until: warmUp + b.duration}
	}
	start := time.Now()
	outcomes := make([][]load.Outcome, len(s.streams))
	var sending sync.WaitGroup
	for i, stream := range s.streams {
		stream.Timeout, stream.Seed = clientTimeout, uint64(i)
		sending.Go(func() { outcomes[i] = stream.Send(ctx, server.Address, start, measured.until) })
	}
	if up.cluster != nil {
		r.watch(ctx, up.cluster, start, measured)
	} else if sleepUntil(ctx, start.Add(measured.until/3)) {
		r.StruckAt = time.Since(start).Seconds()
		err = up.strike()
	}
	sending.Wait()

	for i, stream := range s.streams {
		r.Streams = append(r.Streams, summarise(stream.Name, outcomes[i], measured))
		r.Requests += len(outcomes[i])
	}
	if up.cluster != nil {
		r.Calls = up.cluster.Calls()
	}
	return errors.Join(err, server.Exited())
}

// watch samples the upstream's concurrency until the load ends.
func (r *run) watch(ctx context.Context, cluster *origin.Cluster, start time.Time, measured window) {
	const samples = 100
	var counted []float64
	for i := range time.Duration(samples) {
		at := measured.until * i / samples
		if !sleepUntil(ctx, start.Add(at)) {
			return
		}
		open := float64(cluster.Open())
		r.Open = append(r.Open, reading{at.Seconds(), open})
		if at >= measured.from {
			counted = append(counted, open)
		}
	}
	slices.Sort(counted)
	r.MedianOpen = counted[len(counted)/2]
}

// sleepUntil returns false if ctx ends first.
func sleepUntil(ctx context.Context, t time.Time) bool {
	select {
	case <-time.After(time.Until(t)):
		return true
	case <-ctx.Done():
		return false
	}
}
