// Package paper repeats the experiment of Zhang Yumeng's paper on thread models: JMeter's users call a
// slow upstream through a proxy with a limited number of threads. Any goroutine may call Run.
package paper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"tandem/loadtest/internal/baseline"
	"tandem/loadtest/internal/jmeter"
	"tandem/loadtest/internal/process"
	"tandem/loadtest/internal/proxies"
	"tandem/loadtest/internal/report"
)

const (
	// stagger keeps parallel JMeters from starting together, which would stretch their ramp-ups.
	stagger       = 3 * time.Second
	progressEvery = 30 * time.Second
	// overrun is how long JMeter gets to start and stop, beyond its plan.
	overrun = 2 * time.Minute
)

// Models lists the names that Options.Models accepts.
func Models() []string { return append(baseline.Models(), proxies.Extended.Name) }

// Conditions are the same for every run.
type Conditions struct {
	Duration time.Duration `json:"durationNanoseconds"` // in whole seconds
	RampUp   time.Duration `json:"rampUpNanoseconds"`   // in whole seconds
	Delay    time.Duration `json:"delayNanoseconds"`    // of the upstream
	Timeout  time.Duration `json:"timeoutNanoseconds"`  // of a user
	Threads  int           `json:"threads"`             // of a baseline
}

// Full is the paper's experiment. The paper gives no ramp-up; this is JMeter's default.
func Full() Conditions {
	return Conditions{Duration: 15 * time.Minute, RampUp: time.Second, Delay: 10 * time.Second, Timeout: 20 * time.Second, Threads: 150}
}

// Quick has a tenth of the delay and timeout, and so ten times the rates.
func Quick() Conditions {
	return Conditions{Duration: 15 * time.Second, Delay: time.Second, Timeout: 2 * time.Second, Threads: 150}
}

// Options chooses the runs.
type Options struct {
	Conditions
	Out      string
	Command  string // the command line, for the report
	Gateway  string // the binary; empty builds it
	Plan     []byte // the .jmx file
	Models   []string
	Users    []int
	Parallel int
}

// results is everything measured, and the content of results.json.
type results struct {
	Command    string     `json:"command"`
	Machine    string     `json:"machine"`
	Started    time.Time  `json:"started"`
	JMeter     string     `json:"jmeter"`
	Conditions Conditions `json:"conditions"`
	Runs       []run      `json:"runs"`
}

// run is one model at one number of users.
type run struct {
	Model   string   `json:"model"`
	Users   int      `json:"users"`
	Summary *summary `json:"summary,omitempty"`
	Failure string   `json:"failure,omitempty"` // why there is no summary
}

func (r run) name() string { return fmt.Sprintf("%s-%d", r.Model, r.Users) }

// experiment is what the runs share.
type experiment struct {
	Options
	jmeter   jmeter.JMeter
	self     string // this program, which is also the upstream and the baselines
	plan     string
	progress *log.Logger
}

// Run measures, prints the table on out and writes the report. When ctx ends early it reports what it
// has. A baseline's timeouts are a result; a run that broke, or a request that the gateway failed, is an error.
func Run(ctx context.Context, options Options, out, progress io.Writer) error {
	scratch, err := os.MkdirTemp("", "tandem-paper-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	e := experiment{Options: options, progress: log.New(progress, "", log.Ltime)}
	if err := e.prepare(ctx, scratch); err != nil {
		return err
	}

	all := results{
		Command: e.Command, Machine: process.Machine(), Started: time.Now().UTC(),
		JMeter: e.jmeter.Version, Conditions: e.Conditions,
	}
	for _, users := range slices.Compact(slices.Sorted(slices.Values(e.Users))) {
		for _, model := range Models() {
			if slices.Contains(e.Models, model) {
				all.Runs = append(all.Runs, run{Model: model, Users: users, Failure: "stopped before its end"})
			}
		}
	}
	e.runAll(ctx, all.Runs)

	page := all.page()
	if err := errors.Join(
		report.Save(e.Out, page, all),
		os.WriteFile(filepath.Join(e.Out, "headline.svg"), []byte(report.SVG(report.Beside(all.headline()))), 0o644),
		page.Print(out),
	); err != nil {
		return err
	}
	fmt.Fprintf(progress, "\nwrote report.html, headline.svg, results.md and results.json in %s\n", e.Out)
	if ctx.Err() == nil && slices.ContainsFunc(all.Runs, run.broken) {
		return errors.New("some runs had errors; see the problems above")
	}
	return context.Cause(ctx)
}

func (r run) broken() bool {
	return r.Summary == nil || r.Model == proxies.Extended.Name && r.Summary.Failed > 0
}

func (e *experiment) prepare(ctx context.Context, scratch string) (err error) {
	if e.self, err = os.Executable(); err != nil {
		return err
	}
	if slices.Contains(e.Models, proxies.Extended.Name) {
		if e.Gateway, err = proxies.GatewayBinary(ctx, e.Gateway, scratch); err != nil {
			return err
		}
	}
	if e.jmeter, err = jmeter.Find(ctx); errors.Is(err, jmeter.ErrNotFound) {
		var home string
		if home, err = jmeter.Assemble(ctx, e.progress.Writer()); err == nil {
			e.jmeter, err = jmeter.InHome(ctx, home)
		}
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(e.Out, 0o755); err != nil {
		return err
	}
	e.plan = filepath.Join(scratch, "paper.jmx")
	return os.WriteFile(e.plan, e.Plan, 0o644)
}

func (e *experiment) runAll(ctx context.Context, runs []run) {
	batches := (len(runs) + e.Parallel - 1) / e.Parallel
	e.progress.Printf("%d runs of %s, %d at a time: at least %s", len(runs), e.Duration, e.Parallel, time.Duration(batches)*e.Duration)
	var group errgroup.Group
	group.SetLimit(e.Parallel)
	for i := range runs {
		r := &runs[i]
		group.Go(func() error {
			if ctx.Err() != nil {
				return nil
			}
			e.progress.Printf("%s: starting (%d of %d)", r.name(), i+1, len(runs))
			switch samples, err := e.measure(ctx, *r); {
			case err == nil:
				r.Summary, r.Failure = summarise(samples, e.Conditions), ""
				e.progress.Printf("%s: %d of %d requests failed", r.name(), r.Summary.Failed, r.Summary.Requests)
			case ctx.Err() == nil:
				r.Failure = err.Error()
				e.progress.Printf("%s: FAILED: %v", r.name(), err)
			}
			return nil
		})
		select {
		case <-time.After(stagger):
		case <-ctx.Done():
		}
	}
	_ = group.Wait() // each run keeps its own failure
}

// measure gives the run an upstream, a proxy and a JMeter of its own.
func (e *experiment) measure(ctx context.Context, r run) ([]jmeter.Sample, error) {
	limit := e.Duration + e.RampUp + 2*e.Timeout + overrun
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the run had not ended after %s", limit))
	defer cancel()
	go e.reportProgress(ctx, r)

	dir := filepath.Join(e.Out, "runs", r.name())
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	upstream, err := e.serve(ctx, dir, "origin", "--delay", e.Delay.String())
	if err != nil {
		return nil, err
	}
	defer upstream.Stop()
	proxy, err := e.startProxy(ctx, r.Model, dir, upstream.Address)
	if err != nil {
		return nil, err
	}
	defer proxy.Stop()

	host, port, err := net.SplitHostPort(proxy.Address)
	if err != nil {
		return nil, err
	}
	samples, err := e.jmeter.Run(ctx, e.plan, map[string]string{
		"host": host, "port": port, "users": strconv.Itoa(r.Users),
		"duration": strconv.Itoa(int(e.Duration.Seconds())),
		"rampUp":   strconv.Itoa(int(e.RampUp.Seconds())),
		"timeout":  strconv.FormatInt(e.Timeout.Milliseconds(), 10),
	}, filepath.Join(e.Out, r.name()+".jtl"), dir)
	return samples, errors.Join(err, upstream.Exited(), proxy.Exited())
}

func (e *experiment) startProxy(ctx context.Context, model, dir, upstream string) (proxies.Server, error) {
	if model != proxies.Extended.Name {
		return e.serve(ctx, dir, "baseline", "--model", model, "--upstream", upstream, "--threads", strconv.Itoa(e.Threads))
	}
	gateway, err := proxies.Extended.Locate(e.Gateway)
	if err != nil {
		return proxies.Server{}, err
	}
	setup := proxies.Forward(upstream)
	setup.Dir = dir
	return gateway.Start(ctx, setup)
}

// serve runs one of this program's own server commands.
func (e *experiment) serve(ctx context.Context, dir, command string, flags ...string) (proxies.Server, error) {
	address, err := process.FreeAddress()
	if err != nil {
		return proxies.Server{}, err
	}
	running, err := process.Serve(ctx, process.Spec{
		Command: append([]string{e.self, command, "--listen", address}, flags...),
		Log:     filepath.Join(dir, command+".log"),
	}, address)
	return proxies.Server{Process: running, Address: address}, err
}

func (e *experiment) reportProgress(ctx context.Context, r run) {
	began := time.Now()
	for tick := time.Tick(progressEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			e.progress.Printf("%s: running for %s; the load lasts %s", r.name(), time.Since(began).Round(time.Second), e.Duration)
		}
	}
}
