package exchange

import (
	"errors"
	"sync"
	"time"

	"tandem/internal/reactor"
)

// ErrReplyTooLarge is the cause when a sub-call is given up for the size of its reply.
var ErrReplyTooLarge = errors.New("the reply to a sub-call is over its size limit")

// traceFields are those of W3C Trace Context.
var traceFields = [...]string{"traceparent", "tracestate"}

// SubCall is a request that a filter makes. It is an exchange of its own, with the filter as its
// downstream, so it passes through the same stages as a client's request.
type SubCall struct {
	// Exchange takes the request before Start. In the filter's resume function it has the
	// Response, and a Reason other than Complete if the call failed.
	Exchange *Exchange
	// Body is the body of the response.
	Body []byte
	// Tag is the filter's own, to tell its calls apart.
	Tag int

	parent  *suspension
	maxBody int
	// place is the call's index in parent.underWay, under the parent's lock.
	place int
	timer *time.Timer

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
	x, parent := c.Exchange, c.parent.x
	if h := &x.Request.Header; h.Get(traceFields[0]) == nil {
		for _, name := range traceFields {
			for value := range parent.Request.Header.Values(name) {
				h.Add(name, value)
			}
		}
	}
	if parent.Trace != nil {
		x.engine.Ended = parent.Trace.SubCall(x)
	}
	x.Request.Length = int64(len(body))
	x.RequestBody.Write(body)
	x.RequestBody.End(nil)
	c.parent.add(c)
	x.Begin(route)
}

// NewWait returns a sub-call with no Exchange, which finishes when it is first woken. It lets a
// filter wait for a timer, a body or offloaded work beside its calls. Whoever may call NewSubCall may
// call it.
func (x *Exchange) NewWait() *SubCall {
	c := &SubCall{parent: x.suspend()}
	c.parent.add(c)
	return c
}

// WakeAfter sets a timer for a wait, which is stopped if the wait is cancelled.
func (c *SubCall) WakeAfter(d time.Duration) { c.timer = time.AfterFunc(d, c.Wake) }

// Wake collects the response. The waker's goroutine pays for a copy of what it has just written.
func (c *SubCall) Wake() {
	x := c.Exchange
	if x == nil {
		if c.settle() {
			c.parent.finish(c)
		}
		return
	}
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
		x.Abort(UpstreamInvalid, ErrReplyTooLarge)
	} else if piece.State == Broken {
		x.Note(UpstreamClosed, nil)
	}
	if finished {
		x.Leave()
		c.parent.finish(c)
	}
}

// settle reports whether the call was under way until now.
func (c *SubCall) settle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	was := c.finished
	c.finished = true
	return !was
}

// Over reports whether the call has finished or been cancelled. Any goroutine may call it.
func (c *SubCall) Over() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.finished
}

// Cancel gives up a call that has been started. If it had finished already, the filter is still
// resumed with it.
func (c *SubCall) Cancel() {
	if !c.settle() {
		return
	}
	c.parent.forget(c)
	if c.timer != nil {
		c.timer.Stop()
	}
	if c.Exchange != nil {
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
	work := x.NewWait()
	x.Suspend(func(*SubCall) Verdict { return resume() })
	return work.Wake
}
