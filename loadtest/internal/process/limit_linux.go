package process

import "golang.org/x/sys/unix"

func limitDescriptors(pid int, soft uint64) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit); err != nil {
		return err
	}
	limit.Cur = soft
	return unix.Prlimit(pid, unix.RLIMIT_NOFILE, &limit, nil)
}
