package reactor

import "sync/atomic"

// Descriptors is the share of the process's descriptors that the connections of clients and to
// upstreams may have together. Only opening and closing one touches it. Any goroutine may call it.
type Descriptors struct{ free atomic.Int64 }

// NewDescriptors returns a share of n.
func NewDescriptors(n int) *Descriptors {
	d := new(Descriptors)
	d.free.Store(int64(n))
	return d
}

// Spent reports whether none is left.
func (d *Descriptors) Spent() bool { return d.free.Load() <= 0 }

// Count notes that connections were opened, or closed if change is negative. Loops that ask Spent
// at the same moment can overdraw the share by one each.
func (d *Descriptors) Count(change int64) { d.free.Add(-change) }
