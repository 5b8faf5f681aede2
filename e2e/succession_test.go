package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var takenOver = regexp.MustCompile(`process (\d+) has taken over`)

// alive is false for a process that has exited, even if nobody has collected it.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func openDescriptors(pid int) int {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return len(entries)
}

// upgrade has process pid hand over, and returns its successor, which is stopped with the test.
func (g *gateway) upgrade(pid int) int {
	g.r.Helper()
	said := g.awaitNew(func() { must(g.r, syscall.Kill(pid, syscall.SIGUSR2)) }, "has taken over", "upgrade failed")
	contains(g.r, "standard error", said, "has taken over")
	successor, err := strconv.Atoi(takenOver.FindStringSubmatch(said)[1])
	must(g.r, err)
	process, err := os.FindProcess(successor)
	must(g.r, err)
	g.r.own(closerFunc(func() { _ = process.Signal(syscall.SIGTERM) })) // fails if it has handed over
	return successor
}

func TestFiveUpgradesUnderLoadLoseAndLeakNothing(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.needLinux("it follows processes through /proc")
		busy, slow := r.upstream().serve(echo), r.upstream()
		const config = "accessLog: none\nroutes: [{backend: %q}, {path: /slow, backend: %q}, {path: /age, respond: {body: '%d'}}]"
		s := r.site(config, busy.url, slow.url, 0)
		waiting := s.open(request("GET /slow"))
		held := slow.next()
		stop := s.hammer()

		pids := []int{s.cmd.Process.Pid}
		for age := 1; age <= 5; age++ {
			s.write(config, busy.url, slow.url, age)
			pids = append(pids, s.upgrade(pids[age-1]))
			r.eventually("the new process to serve", func() bool { return s.get("/age").body == strconv.Itoa(age) })
		}
		stop()
		held.answer(ok("from the first process"))
		waiting.reply().expectOK("from the first process")
		waiting.close()
		for _, pid := range pids[:5] {
			r.eventually("an old process to exit", func() bool { return !alive(pid) })
		}
		s.write("routes: [{respond: {}}]")
		must(r, syscall.Kill(pids[5], syscall.SIGHUP)) // which closes its pools
		r.eventually("the last process to have only what the first began with", func() bool { return openDescriptors(pids[5]) <= s.baseline })
		must(r, syscall.Kill(pids[5], syscall.SIGTERM))
		s.awaitExit() // its output ends with the last process
	})
}

func TestAFailedUpgradeLeavesTheOldProcessServing(t *testing.T) {
	eachModel(t, func(r *rig) {
		s := r.site("routes: [{respond: {body: old}}]")
		s.write("routes: nonsense")
		said := s.awaitNew(func() { s.signal(syscall.SIGUSR2) }, "upgrade failed")
		contains(r, "standard error", said, "gateway.yaml:1:", "exit status 1")
		s.get("/").expectOK("old")
	})
}

func TestSystemdIsToldOfEachChange(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.needLinux("it follows processes through /proc")
		dir, err := os.MkdirTemp("", "notify") // short, as a socket's path must be
		must(r, err)
		defer os.RemoveAll(dir)
		socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "s"))
		must(r, err)
		defer socket.Close()
		expect := func(want string) {
			r.Helper()
			must(r, socket.SetReadDeadline(time.Now().Add(patience)))
			state := make([]byte, 200)
			n, _, err := socket.ReadFrom(state)
			must(r, err)
			contains(r, "the notice", string(state[:n]), want)
		}

		r.env = []string{"NOTIFY_SOCKET=" + socket.LocalAddr().String()}
		s := r.site("routes: [{respond: {}}]")
		expect(fmt.Sprintf("MAINPID=%d\nREADY=1", s.cmd.Process.Pid))
		s.reload("routes: [{respond: {}}]")
		expect("RELOADING=1\nMONOTONIC_USEC=")
		expect("READY=1")
		successor := s.upgrade(s.cmd.Process.Pid)
		expect(fmt.Sprintf("MAINPID=%d\nREADY=1", successor))
		r.eventually("the old process to exit", func() bool { return !alive(s.cmd.Process.Pid) })
		must(r, syscall.Kill(successor, syscall.SIGHUP))
		expect("RELOADING=1") // and not the old process's STOPPING, which would stop the service
		expect("READY=1")
		must(r, syscall.Kill(successor, syscall.SIGTERM))
		expect("STOPPING=1")
		s.awaitExit()
	})
}
