package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait for something that must happen. Only a failing
// test ever waits this long.
const patience = 20 * time.Second

// rig is one test's world under one engine model.
type rig struct {
	*testing.T
	model string
	// transport is empty, and means plain, unless the test is run over several.
	transport transport
	ca        *testCA // for overTLS

	// These apply to gateways started after they are set.
	reactors        int // client reactors, and as many upstream reactors
	descriptorLimit int // hard limit; zero inherits the test's
	env             []string

	gateways []*gateway
	mu       sync.Mutex
	closers  []io.Closer
}

// eachModel runs test once under each engine model, in parallel.
func eachModel(t *testing.T, test func(r *rig)) {
	t.Helper()
	t.Parallel()
	for _, model := range []string{"extended", "fused"} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			r := &rig{T: t, model: model, reactors: 2}
			defer r.tearDown()
			test(r)
		})
	}
}

// run runs one row of a table as a subtest that shares the rig's gateways.
func (r *rig) run(name string, row func()) {
	parent := r.T
	defer func() { r.T = parent }()
	parent.Run(name, func(t *testing.T) {
		r.T = t
		row()
	})
}

// own closes c when the test ends, before descriptors are counted.
func (r *rig) own(c io.Closer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closers = append(r.closers, c)
}

type closerFunc func()

func (f closerFunc) Close() error { f(); return nil }

func (r *rig) tearDown() {
	r.mu.Lock()
	closers := slices.Clone(r.closers)
	r.mu.Unlock()
	for _, c := range slices.Backward(closers) {
		_ = c.Close()
	}
	for _, g := range r.gateways {
		g.tearDown()
	}
}

func (r *rig) needLinux(why string) {
	r.Helper()
	if runtime.GOOS != "linux" {
		r.Skip("needs Linux: " + why)
	}
}

// eventually waits for a state that announces itself with no event.
func (r *rig) eventually(what string, reached func() bool) {
	r.Helper()
	if !poll(reached) {
		r.Fatalf("waited %v for %s", patience, what)
	}
}

func poll(reached func() bool) bool {
	for deadline := time.Now().Add(patience); !reached(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// failer is the part of testing.T that wires and checks need.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// task is a goroutine that a failed check ends without failing the test. The
// test decides what that means by calling wait, or by not calling it.
type task struct {
	done chan struct{}
	err  error
}

func spawn(work func(t failer)) *task {
	t := &task{done: make(chan struct{})}
	go func() {
		defer close(t.done)
		work(t)
	}()
	return t
}

func (*task) Helper() {}

func (t *task) Fatalf(format string, args ...any) {
	t.err = fmt.Errorf(format, args...)
	runtime.Goexit()
}

// wait fails the test if any of the tasks fails.
func (r *rig) wait(tasks ...*task) {
	r.Helper()
	for _, t := range tasks {
		<-t.done
		must(r, t.err)
	}
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %s, want %s", what, brief(got), brief(want))
	}
}

func oneOf[T comparable](t failer, what string, got T, want ...T) {
	t.Helper()
	if !slices.Contains(want, got) {
		t.Fatalf("%s: got %s, want one of %v", what, brief(got), want)
	}
}

func contains(t failer, what, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("%s lacks %q:\n%.2000s", what, want, got)
		}
	}
}

func brief[T comparable](value T) string {
	s := fmt.Sprintf("%#v", value)
	if len(s) > 600 {
		return fmt.Sprintf("%s… (%d bytes)", s[:600], len(s))
	}
	return s
}

func writeFile(t failer, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
