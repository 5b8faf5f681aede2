package config

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Sources is what a load looked at on disk: the main file, includes, ${file:…} values and include
// patterns, whether or not they could be read.
type Sources struct {
	// Path is the main file.
	Path string
	// Loaded is what Stamp would have given just before each source was read.
	Loaded string

	files, patterns []string
}

// Stamp returns text that changes when any source does. It follows symbolic links and notes which
// file is behind each name, so it sees a rename over a file and the swap of a linked folder too.
func (s *Sources) Stamp() string {
	var files, patterns strings.Builder
	for _, path := range s.files {
		files.WriteString(fileStamp(path))
	}
	for _, pattern := range s.patterns {
		patterns.WriteString(patternStamp(pattern))
	}
	return files.String() + patterns.String()
}

func fileStamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return err.Error() + "\n"
	}
	return fmt.Sprintln(info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano(), info.Mode())
}

func patternStamp(pattern string) string {
	matches, _ := filepath.Glob(pattern) // the load reports a bad pattern
	return fmt.Sprintf("%q\n", matches)
}

// recording returns a system that notes in s what it is asked for, and a function to call after the load.
func (s *Sources) recording(sys system) (_ system, finish func()) {
	var files, patterns strings.Builder
	seen := map[string]bool{}
	note := func(path string) {
		if !seen[path] {
			seen[path], s.files = true, append(s.files, path)
			files.WriteString(fileStamp(path))
		}
	}
	recorder := sys
	recorder.open = func(path string) (*os.File, error) {
		note(path)
		return sys.open(path)
	}
	recorder.stat = func(path string) (fs.FileInfo, error) {
		note(path)
		return sys.stat(path)
	}
	recorder.glob = func(pattern string) ([]string, error) {
		s.patterns = append(s.patterns, pattern)
		patterns.WriteString(patternStamp(pattern))
		return sys.glob(pattern)
	}
	return recorder, func() { s.Loaded = files.String() + patterns.String() }
}
