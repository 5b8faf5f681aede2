package process

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyMembersOfTheGroupAreSignalledOrLimited(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("limits need Linux")
	}
	start := func() *Process {
		spec := shell(t, "")
		spec.Command = []string{"sleep", "600"}
		p, err := Start(spec)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(p.Stop)
		return p
	}
	p, stranger := start(), start()
	if p.SignalMember(stranger.pid, syscall.SIGKILL) == nil || p.LimitDescriptors(stranger.pid, 77) == nil {
		t.Error("a process of another group was accepted")
	}
	if err := p.LimitDescriptors(p.pid, 77); err != nil {
		t.Fatal(err)
	}
	limits, err := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/limits")
	if !strings.Contains(strings.Join(strings.Fields(string(limits)), " "), "Max open files 77 ") {
		t.Errorf("got %s, %v", limits, err)
	}
	if err := p.SignalMember(p.pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if err := p.Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Errorf("got %v", err)
	}
}
