package reactor

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// WorthPiping is the size above which a pipe costs less than copying.
	WorthPiping = 32 << 10
	// pipeBytes is what one pipe carries. maxPipes of them are half of what Linux lets a user have.
	pipeBytes = 512 << 10
	maxPipes  = 64
	// pipeRest is how long the empty pipes are kept once none is in use.
	pipeRest = time.Second
)

// Pipe is a part of a body that passes from one socket to another inside the kernel, uncopied. It
// has one owner at a time, who may be on any loop.
type Pipe struct {
	supply  *Pipes
	out, in int
	size    int
}

// Len returns how many bytes the pipe holds. A nil pipe holds none.
func (p *Pipe) Len() int {
	if p == nil {
		return 0
	}
	return p.size
}

// Release gives the pipe up, with whatever it holds. It does nothing for nil.
func (p *Pipe) Release() {
	if p != nil {
		p.supply.put(p)
	}
}

// Pipes is a bounded supply. When it has none to give, bodies are copied. Any goroutine may use it.
type Pipes struct {
	descriptors *Descriptors
	limit       int
	rest        *time.Timer

	mu    sync.Mutex
	empty []*Pipe
	lent  int
}

// NewPipes returns a supply that takes at most a thirty-second of the share.
func NewPipes(share *Descriptors) *Pipes {
	ps := &Pipes{descriptors: share, limit: min(maxPipes, int(share.free.Load()/64))}
	ps.rest = time.AfterFunc(pipeRest, ps.CloseIdle)
	return ps
}

// CloseIdle gives back the descriptors of the pipes that are not in use.
func (ps *Pipes) CloseIdle() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.empty {
		p.close()
	}
	ps.empty = nil
}

func (ps *Pipes) get() (p *Pipe) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	switch last := len(ps.empty) - 1; {
	case last >= 0:
		p, ps.empty = ps.empty[last], ps.empty[:last]
	case ps.lent >= ps.limit || ps.descriptors.Spent():
		return nil
	default:
		out, in, err := openPipe(pipeBytes)
		if err != nil {
			return nil
		}
		ps.descriptors.Count(2)
		p = &Pipe{supply: ps, out: out, in: in}
	}
	ps.lent++
	return p
}

func (ps *Pipes) put(p *Pipe) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p.size == 0 {
		ps.empty = append(ps.empty, p)
	} else {
		p.close() // or the next body would begin with the rest of this one
	}
	if ps.lent--; ps.lent == 0 {
		ps.rest.Reset(pipeRest)
	}
}

func (p *Pipe) close() {
	_, _ = unix.Close(p.out), unix.Close(p.in) // they are released whatever the result
	p.supply.descriptors.Count(-2)
}

// ReadPipe is Read for up to limit bytes that nobody needs to see. If it returns nil the caller goes
// on to Read, which is also how it learns that the connection has ended.
func (s *Socket) ReadPipe(supply *Pipes, limit int64) *Pipe {
	if s.tls != nil || s.HasUnread() || s.ready&readable == 0 {
		return nil
	}
	p := supply.get()
	if p == nil {
		return nil
	}
	// A short count may only mean that the pipe is full, so the socket stays readable.
	if p.size, _ = splice(int(s.fd), p.in, int(min(limit, pipeBytes))); p.size == 0 {
		p.Release()
		return nil
	}
	return p
}

// SendPipe is Send for a pipe, which it takes over. The socket must be plain, and must have no other pipe.
func (s *Socket) SendPipe(p *Pipe) error {
	s.piped = p
	return s.flushPipe()
}

func (s *Socket) flushPipe() error {
	for s.piped != nil && s.unsent.buffer == nil && s.ready&writable != 0 {
		n, err := splice(s.piped.out, int(s.fd), s.piped.size)
		if err != nil { // only EAGAIN shows that the socket is full; a short count does not
			_, err = s.wrote(0, s.piped.size, err)
			return err
		}
		s.Sent += int64(n)
		if s.piped.size -= n; s.piped.size == 0 {
			s.dropPipe()
		}
	}
	return nil
}

func (s *Socket) dropPipe() {
	s.piped.Release()
	s.piped = nil
}
