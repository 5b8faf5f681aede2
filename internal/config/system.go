package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// system is everything outside the text that a load depends on.
type system struct {
	lookupEnv func(name string) (string, bool)
	open      func(path string) (*os.File, error)
	stat      func(path string) (fs.FileInfo, error)
	glob      func(pattern string) ([]string, error)
}

func hostSystem() system { return system{os.LookupEnv, os.Open, os.Stat, filepath.Glob} }

var (
	errTooBig     = errors.New("it is too large")
	errNotRegular = errors.New("it is not a regular file")
)

func (s system) read(path string, limit int) ([]byte, error) {
	f, err := s.open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // Nothing was written.
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return nil, errTooBig
	}
	return data, err
}

// readRegular refuses pipes and devices, on which a load could wait for ever.
func (s system) readRegular(path string, limit int) ([]byte, error) {
	info, err := s.stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	return s.read(path, limit)
}

// reason strips the path from an error, for the path may have come from a variable.
func reason(err error) string {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return pathErr.Err.Error()
	}
	return err.Error()
}

// relative starts a relative path at the folder of the file being decoded.
func (d *decoder) relative(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.file), path)
}
