// Package resilience puts the gateway and its peers in front of upstreams that are flooded, slow down or
// die, and judges what their clients saw. Any goroutine may call it.
package resilience

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tandem/loadtest/internal/process"
	"tandem/loadtest/internal/proxies"
	"tandem/loadtest/internal/report"
)

var contenders = []proxies.Kind{proxies.Extended, proxies.Fused, proxies.HAProxy, proxies.Nginx}

// Contenders lists the names that Options.Only accepts.
func Contenders() []string { return proxies.Names(contenders) }

// Options chooses what to measure.
type Options struct {
	Out       string
	Command   string // the command line, for the report
	Gateway   string // the binary; empty builds it
	Scenarios []string
	Only      []string
	Duration  time.Duration // the measured part of each run
}

// results is everything measured, and the content of results.json.
type results struct {
	Command string    `json:"command"`
	Machine string    `json:"machine"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"measuredSecondsPerRun"`
	proxies.Roster
	Stopped   bool       `json:"stoppedEarly,omitempty"`
	Scenarios []findings `json:"scenarios"`
}

// findings is what one scenario gave.
type findings struct {
	scenario scenario

	Name   string `json:"name"`
	Target string `json:"target"`
	// Direct is the upstream's goodput at fixed concurrencies, with no proxy.
	Direct []level `json:"direct,omitempty"`
	Runs   []run   `json:"runs"`
}

// Run measures, prints the tables on out and writes the report. When ctx ends early it reports what it
// has. A target that the gateway misses is also returned as an error.
func Run(ctx context.Context, options Options, out, progress io.Writer) error {
	scratch, err := os.MkdirTemp("", "tandem-resilience-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	all := results{Command: options.Command, Machine: process.Machine(), Started: time.Now().UTC(), Seconds: options.Duration.Seconds()}
	all.Roster, err = proxies.Muster(ctx, proxies.Named(contenders, options.Only), options.Gateway, scratch, progress)
	if err != nil {
		return err
	}
	b := bench{logs: filepath.Join(options.Out, "runs"), duration: options.Duration, programs: all.Programs, progress: progress}
	if err := os.MkdirAll(b.logs, 0o755); err != nil {
		return err
	}
	for _, s := range scenarios() {
		if slices.Contains(options.Scenarios, s.name) && ctx.Err() == nil {
			found, err := b.play(ctx, s)
			if err != nil {
				return err
			}
			all.Scenarios = append(all.Scenarios, found)
		}
	}
	all.Stopped = ctx.Err() != nil

	page := all.page()
	if err := errors.Join(report.Save(options.Out, page, all), page.Print(out)); err != nil {
		return err
	}
	fmt.Fprintf(progress, "\nwrote report.html, results.md and results.json in %s\n", options.Out)
	if missed := all.missedByGateway(); len(missed) > 0 {
		err = fmt.Errorf("the gateway did not meet the target of %s", strings.Join(missed, ", "))
	}
	return errors.Join(context.Cause(ctx), err)
}

func (r results) missedByGateway() []string {
	var names []string
	for _, found := range r.Scenarios {
		for _, run := range found.Runs {
			if run.entrant.kind.Model != "" && run.Verdict != met && run.Verdict != baseline {
				names = append(names, fmt.Sprintf("%s (%s)", found.Name, run.Name))
			}
		}
	}
	return names
}

// bench is what all runs share.
type bench struct {
	logs     string
	duration time.Duration
	programs []proxies.Program
	progress io.Writer
}

var errNoBaseline = errors.New("there is no run of the gateway to compare with; --only must name extended or fused")

// play runs each of the scenario's entrants whose program was chosen, one after another.
func (b bench) play(ctx context.Context, s scenario) (findings, error) {
	found := findings{scenario: s, Name: s.name, Target: s.target}
	if s.calibrate != nil {
		var err error
		if found.Direct, err = s.calibrate(ctx, b.duration/2); err != nil {
			return found, fmt.Errorf("%s: measure the upstream alone: %w", s.name, err)
		}
	}
	for _, e := range s.entrants {
		i := slices.IndexFunc(b.programs, e.runsOn)
		if i < 0 || ctx.Err() != nil {
			continue
		}
		r := run{entrant: e, Name: e.name}
		err := errNoBaseline
		if !s.relative || e.baseline || found.baselineP99() > 0 {
			err = b.measure(ctx, s, b.programs[i], &r)
		}
		if ctx.Err() != nil {
			break
		}
		r = found.judged(r, err)
		found.Runs = append(found.Runs, r)
		fmt.Fprintf(b.progress, "%-9s %-13s %s %s\n", s.name, r.Name, r.Verdict, r.Failure)
	}
	return found, nil
}

// judged returns the run with its verdict, which may rest on the runs before it.
func (f findings) judged(r run, failure error) run {
	switch {
	case failure != nil:
		r.Verdict, r.Failure = notRun, failure.Error()
	case r.entrant.baseline:
		r.Verdict = baseline
	case f.scenario.meets(f, r):
		r.Verdict = met
	default:
		r.Verdict = missed
	}
	return r
}
