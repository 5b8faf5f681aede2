package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

const moduleRoot = ".."

var builtBinary string

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are cores.
	// A -parallel on the command line is parsed later and wins.
	err := flag.Set("test.parallel", "8")
	if err == nil {
		err = buildAndRun(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "tandem-e2e")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	builtBinary = filepath.Join(dir, "gateway")
	if _, err := goTool("build", fmt.Sprintf("-race=%t", raceEnabled()), "-o", builtBinary, "./cmd/gateway"); err != nil {
		return err
	}
	m.Run()
	return nil
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func goTool(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = moduleRoot, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, stderr.String())
	}
	return string(out), nil
}

// touchSources makes the cached result of this package depend on the gateway's
// source, which it does not import. The go command watches the files that a
// test looks at, but only once m.Run has begun, so TestMain cannot do this.
var touchSources = sync.OnceValue(func() error {
	const format = `{{if and .Module .Module.Main}}{{println .Module.GoMod}}{{println .Dir}}` +
		`{{range .GoFiles}}{{$.Dir}}/{{println .}}{{end}}` +
		`{{range .EmbedFiles}}{{$.Dir}}/{{println .}}{{end}}{{end}}`
	paths, err := goTool("list", "-deps", "-f", format, "./cmd/gateway")
	for path := range strings.Lines(paths) {
		if path = strings.TrimSpace(path); path != "" {
			_, statErr := os.Stat(path)
			err = errors.Join(err, statErr)
		}
	}
	return err
})

// binary returns the path of the gateway under test.
func binary(t *testing.T) string {
	t.Helper()
	if err := touchSources(); err != nil {
		t.Fatal(err)
	}
	return builtBinary
}

// environment is the test's own, plus extra. By default the race runtime
// sleeps for a second at exit, which hundreds of launches cannot afford.
func environment(extra ...string) []string {
	return slices.Concat(os.Environ(), []string{"GORACE=atexit_sleep_ms=0"}, extra)
}
