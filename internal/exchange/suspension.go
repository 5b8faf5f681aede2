package exchange

import (
	"errors"
	"sync"
)

var errNothingToWait = errors.New("a filter is suspended with no sub-call under way")

func (x *Exchange) suspend() *suspension {
	if x.suspension == nil {
		x.suspension = &suspension{x: x, state: running}
	}
	return x.suspension
}

// suspensionState is who has a suspended exchange:
//
//	running ⇄ waiting, and running → over
type suspensionState uint8

const (
	running suspensionState = iota // its filter does, or is queued to
	waiting                        // nobody: the next event queues the filter
	over                           // the chain has gone on, and x may be recycled
)

type suspension struct {
	x      *Exchange
	resume func(*SubCall) Verdict

	mu       sync.Mutex
	state    suspensionState
	underWay []*SubCall
	finished []*SubCall
}

func (s *suspension) add(c *SubCall) {
	s.mu.Lock()
	c.place, s.underWay = len(s.underWay), append(s.underWay, c)
	s.mu.Unlock()
}

// remove needs the lock.
func (s *suspension) remove(c *SubCall) {
	if s.state == over {
		return
	}
	last := len(s.underWay) - 1
	moved := s.underWay[last]
	s.underWay[c.place], moved.place = moved, c.place
	s.underWay[last], s.underWay = nil, s.underWay[:last]
}

func (s *suspension) forget(c *SubCall) {
	s.mu.Lock()
	s.remove(c)
	s.mu.Unlock()
}

func (s *suspension) finish(c *SubCall) {
	s.mu.Lock()
	s.remove(c)
	s.finished = append(s.finished, c)
	s.mu.Unlock()
	s.Wake()
}

func (s *suspension) wait() {
	s.mu.Lock()
	s.state = waiting
	s.mu.Unlock()
	s.Wake()
}

// Wake queues the filter if it has something to see.
func (s *suspension) Wake() {
	s.mu.Lock()
	due := s.state == waiting && (len(s.finished) > 0 || len(s.underWay) == 0 || s.x.Aborted())
	if due {
		s.state = running
	}
	s.mu.Unlock()
	if due {
		s.x.engine.Callbacks.Resume(s, s.x.Shard)
	}
}

// Run resumes the filter with one finished call.
func (s *suspension) Run() {
	var c *SubCall
	s.mu.Lock()
	if len(s.finished) > 0 {
		c, s.finished[0] = s.finished[0], nil
		s.finished = s.finished[1:]
	}
	s.mu.Unlock()
	switch {
	case s.x.Aborted():
		s.x.Fail(s.x.Reason())
	case c == nil:
		s.x.Fail(InternalError, errNothingToWait)
	default:
		s.x.proceed(s.resume(c))
	}
}

// Crash ends the request whose filter panicked.
func (s *suspension) Crash(cause error) { s.x.Fail(InternalError, cause) }

func (x *Exchange) endSuspension() {
	s := x.suspension
	if s == nil {
		return
	}
	x.suspension = nil
	s.mu.Lock()
	unwanted := s.underWay
	s.state, s.underWay = over, nil
	s.mu.Unlock()
	for _, c := range unwanted {
		c.Cancel()
	}
}
