package exchange

import (
	"errors"
	"slices"
	"sync"

	"tandem/internal/reactor"
)

var (
	errReplyTooLarge = errors.New("the reply to a sub-call is over its size limit")
	errNothingToWait = errors.New("a filter is suspended with no sub-call under way")
)

// SubCall is a request that a filter makes. It is an exchange of its own, with the filter as its
// downstream, so it passes through the same stages as a client's request.
type SubCall struct {
	// Exchange takes the request before Start. In the filter's resume function it has the
	// Response, and a Reason other than Complete if the call failed.
	Exchange *Exchange
	// Body is the body of the response.
	Body []byte

	parent  *suspension
	maxBody int

	mu       sync.Mutex
	finished bool
}

// NewSubCall prepares a call whose reply may have a body of up to maxBody bytes. Only a request
// half, or its resume function, may call it.
func (x *Exchange) NewSubCall(maxBody int) *SubCall {
	c := &SubCall{parent: x.suspend(), maxBody: maxBody}
	c.Exchange = x.newChild(c, nil)
	c.Exchange.Request.Header.Add(RequestID, x.ID())
	return c
}

// Start sends the call down a route. It is cancelled if its filter goes on without it.
func (c *SubCall) Start(route *Route, body []byte) {
	x := c.Exchange
	x.Request.Length = int64(len(body))
	x.RequestBody.Write(body)
	x.RequestBody.End(nil)
	c.parent.add(c)
	x.Begin(route)
}

// Wake collects the response.
func (c *SubCall) Wake() {
	x := c.Exchange
	if !x.Answered() {
		return
	}
	c.mu.Lock()
	if c.finished {
		c.mu.Unlock()
		return
	}
	piece := x.ResponseBody.Take(c)
	tooLarge := len(c.Body)+len(piece.Data) > c.maxBody
	if !tooLarge {
		c.Body = append(c.Body, piece.Data...)
	}
	reactor.Recycle(piece.Data)
	c.finished = tooLarge || piece.State != Flowing
	finished := c.finished
	c.mu.Unlock()
	if tooLarge {
		x.Abort(UpstreamInvalid, errReplyTooLarge)
	}
	if finished {
		x.Leave()
		c.parent.finish(c)
	}
}

func (c *SubCall) cancel() {
	c.mu.Lock()
	was := c.finished
	c.finished = true
	c.mu.Unlock()
	if !was && c.Exchange != nil {
		c.Exchange.Abort(ClientAbort, nil)
		c.Exchange.Leave()
	}
}

// Suspend parks the first half until the filter's sub-calls finish; the filter returns its result.
// Then resume runs on the callback pool, for one call at a time, until it returns another verdict
// than Suspended. It may start more calls.
func (x *Exchange) Suspend(resume func(*SubCall) Verdict) Verdict {
	x.suspension.resume = resume
	x.OnAbort(x.suspension)
	return Suspended
}

// Await parks the first half until done is called, once, from any goroutine; the filter returns
// Suspended. Then resume runs on the callback pool. If the request ends first, resume never runs and
// the exchange is recycled, so the work in between must use copies of what it needs.
func (x *Exchange) Await(resume func() Verdict) (done func()) {
	work := &SubCall{parent: x.suspend()}
	work.parent.add(work)
	x.Suspend(func(*SubCall) Verdict { return resume() })
	return func() { work.parent.finish(work) }
}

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
	s.underWay = append(s.underWay, c)
	s.mu.Unlock()
}

func (s *suspension) finish(c *SubCall) {
	s.mu.Lock()
	s.underWay = slices.DeleteFunc(s.underWay, func(other *SubCall) bool { return other == c })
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
		c, s.finished = s.finished[0], s.finished[1:]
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
		c.cancel()
	}
}
