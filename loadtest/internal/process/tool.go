package process

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"
)

// Tool is an outside program and the way to get it.
type Tool struct {
	Name    string
	Install string
}

// Taskset pins programs to cores.
var Taskset = Tool{Name: "taskset", Install: "apt-get install util-linux (Linux only)"}

// Find returns the tool's absolute path, or an error that says how to install it.
func (t Tool) Find() (string, error) {
	// Debian keeps servers in /usr/sbin, which only root has on PATH.
	for _, name := range []string{t.Name, "/usr/sbin/" + t.Name} {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s is not on PATH; install it with: %s", t.Name, t.Install)
}

var versionNumber = regexp.MustCompile(`\d+\.\d+(\.\d+)?`)

// Version returns the first version number that the command prints, or "unknown".
func Version(ctx context.Context, command ...string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// The status is no guide: wrk prints its version and exits with 1.
	output, _ := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	if number := versionNumber.Find(output); number != nil {
		return string(number)
	}
	return "unknown"
}
