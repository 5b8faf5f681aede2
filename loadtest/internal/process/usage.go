package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a process group has consumed.
type Usage struct {
	CPU      time.Duration // user and system time since the start
	Resident int64         // bytes in memory now
	pids     []int
}

// Usage sums over the program and its children. It reads /proc, so it needs Linux.
func (p *Process) Usage() (Usage, error) {
	if err := p.Exited(); err != nil {
		return Usage{}, err
	}
	folders, err := filepath.Glob("/proc/[0-9]*")
	if err != nil || len(folders) == 0 {
		return Usage{}, errors.New("measuring a process needs Linux's /proc")
	}
	var total Usage
	for _, folder := range folders {
		stat, err := os.ReadFile(folder + "/stat")
		if err != nil {
			continue // it ended after the listing
		}
		pid, group, err := parseStat(string(stat))
		if err != nil || group != p.pid {
			continue
		}
		cpu, err := cpuTime(pid)
		if err != nil {
			return Usage{}, fmt.Errorf("CPU time of process %d: %w", pid, err)
		}
		// smaps_rollup walks the page tables; the counters in stat and statm are approximate.
		rss, err := procField(folder+"/smaps_rollup", "Rss")
		if err != nil {
			return Usage{}, err
		}
		kib, err := strconv.ParseInt(strings.TrimSuffix(rss, " kB"), 10, 64)
		if err != nil {
			return Usage{}, fmt.Errorf("%s/smaps_rollup: %w", folder, err)
		}
		total.pids = append(total.pids, pid)
		total.CPU += cpu
		total.Resident += kib << 10
	}
	return total, nil
}

// parseStat reads fields 1 and 5 of proc_pid_stat(5). Field 2, the name, may hold spaces and brackets.
func parseStat(stat string) (pid, group int, err error) {
	var state string
	var parent int
	_, pidErr := fmt.Sscan(stat, &pid)
	_, groupErr := fmt.Sscan(stat[strings.LastIndexByte(stat, ')')+1:], &state, &parent, &group)
	return pid, group, errors.Join(pidErr, groupErr)
}

// cpuTime reads the clock that clock_getcpuclockid(3) names on Linux. It counts nanoseconds, where
// /proc/PID/stat counts steps of 10 ms, a whole percent of a short run.
func cpuTime(pid int) (time.Duration, error) {
	const schedulerClock = 2
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &t)
	return time.Duration(t.Nano()), err
}

// procField returns the first value of name in a file of "name: value" lines.
func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

// QuitAndCountGoroutines ends a Go program with SIGQUIT and counts the goroutines in its stack dump.
func (p *Process) QuitAndCountGoroutines() (int, error) {
	p.end(syscall.SIGQUIT, startLimit)
	dump, err := os.ReadFile(p.log)
	if err != nil {
		return 0, err
	}
	count := countGoroutines(string(dump))
	if count == 0 {
		return 0, fmt.Errorf("%s left no goroutine dump in %s", p.name, p.log)
	}
	return count, nil
}

// countGoroutines leaves out the runtime's own, whose number depends on whether a collection has run,
// and goroutine 0, which stands for a thread's system stack.
func countGoroutines(dump string) int {
	count := 0
	for _, stack := range strings.Split(dump, "\ngoroutine ")[1:] {
		if !strings.HasPrefix(stack, "0 ") && !strings.Contains(stack, "\ncreated by runtime.") {
			count++
		}
	}
	return count
}
