package jmeter

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const header = "timeStamp,elapsed,label,responseCode,success,failureMessage\n"

func TestSamplesComeInOrderOfTheirStart(t *testing.T) {
	got, err := readSamples(strings.NewReader(header + "5300,20,b,502,false,\"two\nlines, quoted\"\n5000,1000,a,200,true,\n"))
	want := []Sample{
		{Label: "a", Elapsed: time.Second, Success: true, Code: "200"},
		{Label: "b", Start: 300 * time.Millisecond, Elapsed: 20 * time.Millisecond, Code: "502"},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestUnusableResultsAreErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "no header",
		header:                          "no samples",
		"5000,1,a,200,true,\n":          "no column timeStamp",
		header + "noon,1,a,200,true,\n": "line 2",
		header + "5000,1,a":             "wrong number of fields",
	} {
		if _, err := readSamples(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// pretend makes a home whose launcher prints the end of JMeter's banner.
func pretend(t *testing.T, version string) string {
	t.Helper()
	home := t.TempDir()
	script := "#!/bin/sh\nprintf '%s\\n' 'Java 17.0.1' '|_____|_| \\_\\ " + version + "'\n"
	if err := errors.Join(os.Mkdir(filepath.Join(home, "bin"), 0o755), os.WriteFile(launcherIn(home), []byte(script), 0o755)); err != nil {
		t.Fatal(err)
	}
	return home
}

func TestFindPrefersJMeterHomeAndTakesOnlyVersion5(t *testing.T) {
	for _, c := range []struct{ inHome, onPath, want string }{
		{"5.5", "5.6.3", "5.5"},
		{"", "5.6.3", "5.6.3"},
		{"2.13", "5.6.3", "JMETER_HOME: "},
		{"", "2.13", ErrNotFound.Error()},
	} {
		t.Setenv("HOME", t.TempDir())
		t.Setenv("XDG_CACHE_HOME", "")
		t.Setenv("JMETER_HOME", "")
		t.Setenv("PATH", filepath.Join(pretend(t, c.onPath), "bin"))
		if c.inHome != "" {
			t.Setenv("JMETER_HOME", pretend(t, c.inHome))
		}
		found, err := Find(t.Context())
		got := found.Version
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
