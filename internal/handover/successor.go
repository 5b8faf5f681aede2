package handover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// startLimit is how long a new binary has to become ready.
const startLimit = time.Minute

// Succeed starts the binary that is now at this program's path, with the same arguments, and
// passes it the sockets. It returns the new process's id once that serves. After an error the new
// process is gone, and this one is as it was.
func (s *Sockets) Succeed(ctx context.Context) (pid int, err error) {
	if os.Getpid() == 1 {
		return 0, errors.New("this is process 1, whose exit would stop its container; replace the container instead")
	}
	// Not os.Executable, which would follow a symbolic link to the old release.
	path, err := exec.LookPath(os.Args[0])
	if err != nil {
		return 0, err
	}
	ready, readyWriter, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer ready.Close()
	// Descriptors are passed bare: os/exec would put the sockets into blocking mode, here as well.
	keys, files := []string{}, []uintptr{0, 1, 2, readyWriter.Fd()}
	for key, socket := range s.open {
		keys, files = append(keys, key), append(files, uintptr(socket.FD))
	}
	names, _ := json.Marshal(keys) // strings always encode
	pid, err = syscall.ForkExec(path, os.Args, &syscall.ProcAttr{Env: append(os.Environ(), variable+"="+string(names)), Files: files})
	_ = readyWriter.Close() // the child's copy is the one that counts
	if err != nil {
		return 0, fmt.Errorf("start %s: %w", path, err)
	}

	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, fmt.Errorf("it was not ready within %v", startLimit))
	defer cancel()
	context.AfterFunc(ctx, func() { _ = ready.SetReadDeadline(time.Now()) })
	if n, _ := ready.Read(make([]byte, 1)); n == 1 {
		return pid, nil
	}
	child, _ := os.FindProcess(pid) // it cannot fail on Unix
	_ = child.Kill()                // it may have exited already
	state, err := child.Wait()
	if ctx.Err() != nil || err != nil {
		return 0, fmt.Errorf("the new process was stopped: %w", errors.Join(context.Cause(ctx), err))
	}
	return 0, fmt.Errorf("the new process ended before it was ready (%v)", state)
}
