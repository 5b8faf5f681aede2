// Package soak runs the gateway for a long time among upstreams and clients that misbehave, and checks
// what must hold whatever they do. docs/load-testing.md describes it. Any goroutine may call Run.
package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"tandem/loadtest/internal/proxies"
)

const (
	// patience is how long anything may take. The gateway's own timeouts are 2 s at most.
	patience = time.Minute
	// A run is stretches of load, each followed by a rest.
	fullStretch    = time.Minute
	leastStretches = 3
	// A machine that was too busy to get round to everything gets further stretches.
	extraStretch   = 10 * time.Second
	extraStretches = 12
)

// Models are the engine models, which are soaked at the same time.
func Models() []string { return []string{"extended", "fused"} }

// Options are the flags of the command.
type Options struct {
	Out      string
	Gateway  string
	Models   []string
	Duration time.Duration
	Seed     uint64
}

// Run soaks a gateway of each model, and writes the summary to out. It returns an error unless all pass.
func Run(ctx context.Context, options Options, out, progress io.Writer) error {
	if runtime.GOOS != "linux" {
		return errors.New("soak needs Linux")
	}
	dir, err := filepath.Abs(options.Out)
	if err != nil {
		return err
	}
	if _, err := RedisTool.Find(); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	binary, err := proxies.GatewayBinary(ctx, options.Gateway, dir)
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "soaking for %v with seed %d\n", options.Duration, options.Seed)
	var soaks []*soak
	var all sync.WaitGroup
	for _, model := range Models() {
		if slices.Contains(options.Models, model) {
			s := &soak{rig: rig{dir: filepath.Join(dir, model), ledger: newLedger(model, progress)}, patience: patience}
			soaks = append(soaks, s)
			all.Go(func() { s.err = s.run(ctx, binary, options) })
		}
	}
	all.Wait()
	return summarize(out, options, soaks)
}

// A soak is the run of one model.
type soak struct {
	rig
	patience        time.Duration
	workers         []*worker
	inside, outside disturber
	base            base
	rests           []holdings
	elapsed         time.Duration
	err             error // why the run could not be finished
}

func (s *soak) run(ctx context.Context, binary string, options Options) error {
	defer s.close()
	if err := s.setUp(ctx, binary); err != nil {
		return err
	}
	s.seed(options.Seed)
	return s.judge(ctx, options.Duration)
}

// judge records its findings in the ledger. An error means that the run could not be finished.
func (s *soak) judge(ctx context.Context, duration time.Duration) error {
	began := time.Now()
	watched, unwatch := s.watch(ctx)
	err := s.stretches(watched, duration)
	unwatch()
	s.elapsed = time.Since(began)
	s.checkLog()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.gateway.process.Exited() != nil:
		s.ledger.fail(crashed, "the gateway has exited; see its %s", logFile)
		return nil // any other error follows from that
	case err != nil || len(s.ledger.failed()) > 0:
		s.gateway.keepEvidence(ctx)
		return err
	}
	checkCoverage(s.ledger)
	s.stop(ctx)
	s.checkLog()
	return context.Cause(ctx)
}

func (s *soak) seed(seed uint64) {
	source := func(stream int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(stream))) }
	for i := range workers {
		s.workers = append(s.workers, newWorker(s.ledger, s.fronts, s.patience, source(i)))
	}
	s.inside = disturber{deck[disturbance]{cards: slices.Clone(inside)}, source(workers)}
	s.outside = disturber{deck[disturbance]{cards: slices.Clone(outside)}, source(workers + 1)}
}

// watch returns a context that ends when no gateway is left.
func (s *soak) watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ctx.Err() == nil && s.gateway.process.Exited() == nil {
			pause(ctx, pollInterval)
		}
	}()
	return ctx, cancel
}

// A leg is a planned stretch.
type leg struct {
	until     time.Duration // from the start of the run
	upgrading bool
}

// plan has upgrades only in the last third, each right after a rest, since a fresh process would hide a leak.
func plan(duration time.Duration) []leg {
	legs := make([]leg, max(leastStretches, int(duration/fullStretch)))
	for i := range legs {
		legs[i] = leg{duration * time.Duration(i+1) / time.Duration(len(legs)), i >= len(legs)-len(legs)/3}
	}
	return legs
}

// stretches ends early at a finding.
func (s *soak) stretches(ctx context.Context, duration time.Duration) (err error) {
	if s.base.cold, err = s.gateway.collectedHoldings(ctx); err != nil {
		return err
	}
	began, legs := time.Now(), plan(duration)
	for i := 0; i < len(legs) || i < len(legs)+extraStretches && len(s.ledger.missing(required())) > 0; i++ {
		length, upgrading := extraStretch, false
		if i < len(legs) {
			// The rests come out of the duration, but never leave a stretch less than half of its share.
			length, upgrading = max(legs[0].until/2, legs[i].until-time.Since(began)), legs[i].upgrading
		}
		if err := s.stretch(ctx, length, upgrading); err != nil {
			return err
		}
		s.rest(ctx)
		if ctx.Err() != nil || len(s.ledger.failed()) > 0 || crashLine.MatchString(s.gateway.log()) {
			return ctx.Err()
		}
		s.ledger.set(effects, "traced", s.traces.Traces())
		fmt.Fprintf(s.ledger.progress, "%s: at rest after %v: %v\n", s.ledger.model, time.Since(began).Round(time.Second), s.rests[i])
	}
	return nil
}

// stretch returns once every request and disturbance that it began is over.
func (s *soak) stretch(ctx context.Context, length time.Duration, upgrading bool) error {
	all, ctx := errgroup.WithContext(ctx)
	over, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	for _, w := range s.workers {
		all.Go(func() error {
			w.work(ctx, over)
			return nil
		})
	}
	all.Go(func() error { return s.outside.work(ctx, over, s) })
	all.Go(func() error {
		if upgrading {
			s.inside.calm(over)
			if err := s.inside.disturb(ctx, s, upgrade); err != nil {
				return err
			}
		}
		return s.inside.work(ctx, over, s)
	})
	return all.Wait()
}

// stop has the gateway drain, which with no client left must take no time.
func (s *soak) stop(ctx context.Context) {
	err := s.gateway.process.SignalMember(s.gateway.pid, syscall.SIGTERM)
	if err == nil {
		err = eventually(ctx, s.patience, func() error {
			if s.gateway.process.Exited() == nil || s.gateway.stopped() < s.gateway.started {
				return errors.New("it has not stopped in good order")
			}
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		s.ledger.fail(unresponsive, "after SIGTERM: %v", err)
	}
}
