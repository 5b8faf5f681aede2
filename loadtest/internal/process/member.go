package process

import (
	"fmt"
	"syscall"
)

// SignalMember sends a signal to one process of the group, such as a child of the program.
func (p *Process) SignalMember(pid int, signal syscall.Signal) error {
	if err := p.owns(pid); err != nil {
		return err
	}
	return syscall.Kill(pid, signal)
}

// LimitDescriptors moves the soft limit of one process of the group, up to its hard limit. It needs Linux.
func (p *Process) LimitDescriptors(pid int, limit uint64) error {
	if err := p.owns(pid); err != nil {
		return err
	}
	return limitDescriptors(pid, limit)
}

func (p *Process) owns(pid int) error {
	if err := p.Exited(); err != nil {
		return err
	}
	if group, err := syscall.Getpgid(pid); err != nil || group != p.pid {
		return fmt.Errorf("process %d is not among those that %s has started", pid, p.name)
	}
	return nil
}
