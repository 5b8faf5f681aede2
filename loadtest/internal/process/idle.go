package process

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// AwaitIdle returns once no thread of the processes that Usage counted wants a core, or after limit.
func (u Usage) AwaitIdle(limit time.Duration) {
	// A proxy also rests while its upstream works, so one look is not enough.
	const looks, pause = 2, 200 * time.Microsecond
	for idle, start := 0, time.Now(); time.Since(start) < limit; time.Sleep(pause) {
		if u.runnable() {
			idle = 0
		} else if idle++; idle == looks {
			return
		}
	}
}

// CPUNow reads the CPU time of the same processes again, quickly enough to be called between turns.
func (u Usage) CPUNow() (total time.Duration) {
	for _, pid := range u.pids {
		cpu, _ := cpuTime(pid) // the next call of Process.Usage reports a process that has ended
		total += cpu
	}
	return total
}

func (u Usage) runnable() bool {
	for _, pid := range u.pids {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid)) // the pattern is well formed
		for _, thread := range threads {
			stat, _ := os.ReadFile(thread + "/stat") // a thread that has ended wants nothing
			if bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" R")) {
				return true
			}
		}
	}
	return false
}
