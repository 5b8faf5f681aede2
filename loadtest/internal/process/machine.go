package process

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
)

// Ports below every system's ephemeral range: an outgoing connection cannot take one between
// FreeAddress and the program's own bind.
const firstPort, portCount = 20000, 12000

var (
	portOffset = rand.Uint32N(portCount)
	portsTried atomic.Uint32
)

// FreeAddress returns a loopback address that nothing listens on. Concurrent calls get different ones.
func FreeAddress() (string, error) {
	var last error
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+(portOffset+portsTried.Add(1))%portCount)
		listener, err := net.Listen("tcp", address)
		if err == nil {
			return address, listener.Close()
		}
		last = err
	}
	return "", fmt.Errorf("no free loopback port: %w", last)
}

// ReserveCore moves this process, and so the children it starts, off one of its cores, and returns
// that core for Spec.Cores.
func ReserveCore() (string, error) {
	taskset, err := Taskset.Find()
	if err != nil {
		return "", err
	}
	list, err := procField("/proc/self/status", "Cpus_allowed_list")
	if err != nil {
		return "", err
	}
	cores, err := expandCores(list)
	if err != nil {
		return "", err
	}
	if len(cores) < 2 {
		return "", errors.New("two cores are needed, one for the proxy and one for the load; only one is usable")
	}
	rest := strings.Join(cores[:len(cores)-1], ",")
	if output, err := exec.Command(taskset, "-a", "-p", "-c", rest, strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return "", fmt.Errorf("taskset: %w: %s", err, output)
	}
	runtime.GOMAXPROCS(len(cores) - 1)
	return cores[len(cores)-1], nil
}

// expandCores turns the list format of cpuset(7), "0-2,5", into single cores.
func expandCores(list string) ([]string, error) {
	var cores []string
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if err := errors.Join(firstErr, lastErr); err != nil {
			return nil, fmt.Errorf("core list %q: %w", list, err)
		}
		for core := first; core <= last; core++ {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	return cores, nil
}

// Machine describes the hardware and system in one line, for a report.
func Machine() string {
	description := fmt.Sprintf("%d cores", runtime.NumCPU())
	if model, err := procField("/proc/cpuinfo", "model name"); err == nil {
		description += " of " + model
	}
	description += fmt.Sprintf(", %s/%s", runtime.GOOS, runtime.GOARCH)
	if release, err := os.ReadFile("/proc/sys/kernel/osrelease"); err == nil {
		description += " " + strings.TrimSpace(string(release))
	}
	return description + ", " + runtime.Version()
}
