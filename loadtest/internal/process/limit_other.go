//go:build !linux

package process

import "errors"

func limitDescriptors(int, uint64) error {
	return errors.New("changing another process's limit needs Linux")
}
