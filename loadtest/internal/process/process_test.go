package process

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func shell(t *testing.T, script string) Spec {
	dir := t.TempDir()
	return Spec{Command: []string{"sh", "-c", script}, Dir: dir, Log: filepath.Join(dir, "log")}
}

func TestStopEndsTheProgramsChildrenToo(t *testing.T) {
	spec := shell(t, "(trap '' TERM; exec sleep 600 >pipe) & wait")
	pipe := filepath.Join(spec.Dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := Start(spec)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stop()
	// The open returns once the child has the other end, and the read once the child is gone.
	child, err := os.Open(pipe)
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	p.Stop()
	if _, err := io.ReadAll(child); err != nil {
		t.Fatal(err)
	}
}

func TestAServerThatExitsIsReportedWithItsOutput(t *testing.T) {
	address, err := FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	_, err = Serve(t.Context(), shell(t, "echo bad setting >&2; exit 3"), address)
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "bad setting") {
		t.Errorf("got %v", err)
	}
}

func TestRunReturnsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, shell(t, "sleep 600")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestUsageIncludesTheProgramsChildren(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	p, err := Start(shell(t, "(while :; do :; done) & wait"))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stop()
	err = p.Await(t.Context(), func() error {
		usage, err := p.Usage()
		if err == nil && (usage.CPU < 100*time.Millisecond || usage.Resident == 0) {
			return errors.New("the busy child is not counted")
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestStatIsReadPastAnAwkwardName(t *testing.T) {
	pid, group, err := parseStat("7 (a) b (c) S 1 42 42 0 -1 4194560 100 0 0 0 150 25 900 900 20 0 1 0")
	if pid != 7 || group != 42 || err != nil {
		t.Errorf("got %d, %d, %v", pid, group, err)
	}
}

func TestTheRuntimesGoroutinesAreNotCounted(t *testing.T) {
	const dump = `SIGQUIT: quit

goroutine 0 gp=0x1 m=0 mp=0x2 [idle]:
runtime.futex()

goroutine 1 gp=0x3 m=nil [chan receive]:
main.main()

goroutine 2 gp=0x4 m=nil [force gc (idle)]:
created by runtime.init.7 in goroutine 1

goroutine 20 gp=0x5 m=3 [syscall]:
created by main.main in goroutine 1
`
	if got := countGoroutines(dump); got != 2 {
		t.Errorf("got %d, want 2", got)
	}
}

func TestCoreListsExpand(t *testing.T) {
	if got, err := expandCores("0-2,5"); err != nil || !slices.Equal(got, []string{"0", "1", "2", "5"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAMissingToolSaysHowToInstallIt(t *testing.T) {
	_, err := Tool{Name: "no-such-tool", Install: "apt-get install it"}.Find()
	if err == nil || !strings.Contains(err.Error(), "apt-get install it") {
		t.Errorf("got %v", err)
	}
}
