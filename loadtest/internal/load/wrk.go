package load

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"tandem/loadtest/internal/process"
)

// WrkTool is the closed-loop generator.
var WrkTool = process.Tool{Name: "wrk", Install: "apt-get install wrk"}

//go:embed wrk.lua
var wrkScript []byte

// Wrk is a closed-loop run: each connection sends its next request when the last one is answered.
type Wrk struct {
	URL         string
	Connections int
	Duration    time.Duration // whole seconds
	Reconnect   bool          // a new connection for each request
	// With Paths above zero, requests visit that many paths: PathPattern with its first %d from 0 to
	// Prefixes-1, and its second from 0 to Paths-1.
	PathPattern     string
	Paths, Prefixes int
}

// Run leaves wrk's script and output in dir.
func (w Wrk) Run(ctx context.Context, dir string) (Result, error) {
	running, err := w.start(dir)
	if err != nil {
		return Result{}, err
	}
	return running.result(ctx)
}

type runningWrk struct {
	*process.Process
	log string
}

func (w Wrk) start(dir string) (runningWrk, error) {
	wrk, err := WrkTool.Find()
	if err != nil {
		return runningWrk{}, err
	}
	script, log := filepath.Join(dir, "wrk.lua"), filepath.Join(dir, "wrk.log")
	if err := os.WriteFile(script, wrkScript, 0o644); err != nil {
		return runningWrk{}, err
	}
	command := []string{
		wrk, "--threads", "1", "--connections", strconv.Itoa(w.Connections), "--script", script,
		"--duration", strconv.Itoa(int(w.Duration.Seconds())), "--timeout", strconv.Itoa(int(requestTimeout.Seconds())),
	}
	if w.Reconnect {
		command = append(command, "--header", "Connection: close")
	}
	command = append(command, w.URL)
	if w.Paths > 0 {
		command = append(command, "--", w.PathPattern, strconv.Itoa(w.Paths), strconv.Itoa(w.Prefixes))
	}
	p, err := process.Start(process.Spec{Command: command, Log: log})
	return runningWrk{p, log}, err
}

func (w runningWrk) result(ctx context.Context) (Result, error) {
	if err := w.Wait(ctx); err != nil {
		return Result{}, err
	}
	output, err := os.ReadFile(w.log)
	if err != nil {
		return Result{}, err
	}
	var r Result
	_, line, _ := strings.Cut(string(output), "\nresult ")
	if _, err := fmt.Sscan(line, &r.Requests, &r.Errors, &r.Elapsed, &r.P50, &r.P99); err != nil {
		return Result{}, fmt.Errorf("no result in %s: %w", w.log, err)
	}
	if r.Requests == 0 {
		return Result{}, fmt.Errorf("no request was answered; see %s", w.log)
	}
	r.Elapsed, r.P50, r.P99 = r.Elapsed*time.Microsecond, r.P50*time.Microsecond, r.P99*time.Microsecond
	return r, nil
}
