// Package process starts, measures and stops the outside programs of a load test. Each runs in its own
// process group, so a master and its workers are counted and ended together. Any goroutine may call it.
package process

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	stopGrace    = 3 * time.Second
	startLimit   = 2 * time.Minute
	pollInterval = 20 * time.Millisecond
	tailBytes    = 600
)

// Spec describes a program to start.
type Spec struct {
	Command []string // the program and its arguments
	Dir     string   // working folder
	Env     []string // added to this process's environment
	Log     string   // file that receives standard output and standard error
	Cores   string   // a taskset list such as "1" or "0,2"; empty inherits this process's cores
}

// Process is a started program.
type Process struct {
	name   string
	log    string
	pid    int
	exited chan struct{}
	status error // valid once exited is closed
}

// Start runs the program until Stop.
func Start(spec Spec) (*Process, error) {
	p := &Process{name: filepath.Base(spec.Command[0]), log: spec.Log, exited: make(chan struct{})}
	argv := spec.Command
	if spec.Cores != "" {
		argv = append([]string{Taskset.Name, "-c", spec.Cores}, argv...)
	}
	log, err := os.Create(spec.Log)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = spec.Dir
	cmd.Env = append(cmd.Environ(), spec.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = ownGroup()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", p.name, err)
	}
	p.pid = cmd.Process.Pid
	go func() {
		p.status = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// Run starts the program and waits for it to end. Cancelling ctx stops it.
func Run(ctx context.Context, spec Spec) error {
	p, err := Start(spec)
	if err != nil {
		return err
	}
	return p.Wait(ctx)
}

// Wait returns when the program has ended, with an error unless it succeeded. Cancelling ctx stops it.
func (p *Process) Wait(ctx context.Context) error {
	defer p.Stop()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-p.exited:
	}
	if p.status != nil {
		return p.Exited()
	}
	return nil
}

// Serve starts the program and returns once it accepts connections on address.
func Serve(ctx context.Context, spec Spec, address string) (*Process, error) {
	p, err := Start(spec)
	if err != nil {
		return nil, err
	}
	err = p.Await(ctx, func() error {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

// Await calls ready until it succeeds, the program exits, or two minutes pass.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	limit := time.After(startLimit)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.exited:
			return p.Exited()
		case <-limit:
			return fmt.Errorf("%s was not ready after %s (see %s): %w", p.name, startLimit, p.log, err)
		case <-time.After(pollInterval):
		}
	}
}

// Exited returns nil while the program runs, and afterwards how it ended, with the end of its log.
func (p *Process) Exited() error {
	select {
	case <-p.exited:
	default:
		return nil
	}
	status := p.status
	if status == nil {
		status = errors.New("exit status 0")
	}
	output, _ := os.ReadFile(p.log) // without the log, the status is still worth having
	tail := strings.Join(strings.Fields(string(output[max(0, len(output)-tailBytes):])), " ")
	return fmt.Errorf("%s ended with %w; %s ends: %s", p.name, status, p.log, tail)
}

// Stop ends the whole group: SIGTERM first, SIGKILL for whatever outlasts a short grace.
func (p *Process) Stop() {
	p.end(syscall.SIGTERM, stopGrace)
}

// Kill ends the whole group with SIGKILL, as a crash would.
func (p *Process) Kill() {
	p.end(syscall.SIGKILL, stopGrace)
}

// Signal sends a signal to the whole group, unless the program has ended.
func (p *Process) Signal(signal syscall.Signal) error {
	if err := p.Exited(); err != nil {
		return err
	}
	return syscall.Kill(-p.pid, signal)
}

func (p *Process) end(signal syscall.Signal, grace time.Duration) {
	select {
	case <-p.exited:
		// The id may by now belong to somebody else.
		return
	default:
	}
	// Kill fails only when the group has already gone.
	_ = syscall.Kill(-p.pid, signal)
	select {
	case <-p.exited:
	case <-time.After(grace):
	}
	_ = syscall.Kill(-p.pid, syscall.SIGKILL)
	<-p.exited
}
