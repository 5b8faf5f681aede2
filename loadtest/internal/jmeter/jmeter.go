// Package jmeter finds or assembles Apache JMeter, runs a plan with it and reads the results.
// Any goroutine may call it.
package jmeter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"tandem/loadtest/internal/process"
)

// ErrNotFound means that there is no JMeter 5 yet; Assemble makes one.
var ErrNotFound = errors.New("no JMeter 5 in JMETER_HOME, on PATH or in the cache; `go run ./loadtest jmeter` assembles one")

var java = process.Tool{Name: "java", Install: "apt-get install default-jre-headless (Java 11 or later)"}

// JMeter is an installation that starts.
type JMeter struct {
	Version  string
	launcher string
}

// Find looks in JMETER_HOME, on PATH and in the cache, in that order. It downloads nothing.
func Find(ctx context.Context) (JMeter, error) {
	if home := os.Getenv("JMETER_HOME"); home != "" {
		found, err := open(ctx, launcherIn(home))
		if err != nil {
			return JMeter{}, fmt.Errorf("JMETER_HOME: %w", err)
		}
		return found, nil
	}
	// An older one on PATH, such as Debian's 2.13, cannot load the plans and is passed over.
	if launcher, err := exec.LookPath("jmeter"); err == nil {
		if found, err := open(ctx, launcher); err == nil {
			return found, nil
		}
	}
	if home, err := cachedHome(); err == nil && exists(launcherIn(home)) {
		return InHome(ctx, home)
	}
	return JMeter{}, ErrNotFound
}

// InHome returns the installation in a folder.
func InHome(ctx context.Context, home string) (JMeter, error) { return open(ctx, launcherIn(home)) }

func launcherIn(home string) string { return filepath.Join(home, "bin", "jmeter") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// banner finds the version at the end of a line of the ASCII art, past any that Java's warnings name.
var banner = regexp.MustCompile(`(?m)_\\ +(\d+\.\d+\S*)`)

func open(ctx context.Context, launcher string) (JMeter, error) {
	launcher, err := filepath.Abs(launcher)
	if err != nil {
		return JMeter{}, err
	}
	output, err := exec.CommandContext(ctx, launcher, "--version", "-j", os.DevNull).CombinedOutput()
	if err != nil {
		_, noJava := java.Find()
		return JMeter{}, errors.Join(fmt.Errorf("%s does not start: %w %s", launcher, err, bytes.TrimSpace(output)), noJava)
	}
	match := banner.FindSubmatch(output)
	if match == nil || !bytes.HasPrefix(match[1], []byte("5.")) {
		return JMeter{}, fmt.Errorf("%s is not JMeter 5", launcher)
	}
	return JMeter{Version: string(match[1]), launcher: launcher}, nil
}

// Run runs a plan without the GUI, replaces the file results with its samples, and returns them.
// JMeter's logs go into dir.
func (j JMeter) Run(ctx context.Context, plan string, properties map[string]string, results, dir string) ([]Sample, error) {
	// JMeter would append.
	if err := os.Remove(results); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	log := filepath.Join(dir, "jmeter.log")
	command := []string{
		j.launcher, "-n", "-t", plan, "-l", results, "-j", log,
		// Otherwise it listens for stop commands on every interface.
		"-Jjmeterengine.nongui.port=0",
		// An installation's user.properties may have changed these.
		"-Jjmeter.save.saveservice.output_format=csv",
		"-Jjmeter.save.saveservice.print_field_names=true",
		"-Jjmeter.save.saveservice.timestamp_format=ms",
		"-Jjmeter.save.saveservice.default_delimiter=,",
		"-Jsampleresult.timestamp.start=true",
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		command = append(command, "-J"+name+"="+properties[name])
	}
	// Java's optimising compiler would take more CPU time from the proxy than it saves at these rates.
	env := []string{"JVM_ARGS=-XX:TieredStopAtLevel=1 " + os.Getenv("JVM_ARGS")}
	if err := process.Run(ctx, process.Spec{Command: command, Env: env, Log: filepath.Join(dir, "jmeter.out")}); err != nil {
		return nil, err
	}
	// JMeter exits with 0 even when it could not run the plan.
	file, err := os.Open(results)
	if err != nil {
		return nil, fmt.Errorf("JMeter wrote no results; see %s: %w", log, err)
	}
	defer file.Close()
	samples, err := readSamples(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; see %s", results, err, log)
	}
	return samples, nil
}
