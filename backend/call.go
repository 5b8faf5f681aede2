package backend

import (
	"errors"
	"time"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/http1"
	"tandem/internal/reactor"
)

var errRequestTimeout = errors.New("the route's timeouts.request ran out")

// call is the upstream side of one exchange. It never leaves its reactor, and is used again for
// another exchange, which makes a late wake harmless.
type call struct {
	client *client
	signal reactor.Signal
	timer  reactor.Timer
	job
}

// job is the state of a call that is under way.
type job struct {
	x        *exchange.Exchange
	proxy    *proxy
	settings *config.Settings
	// reply is nil until the final head has come.
	reply   *exchange.Stream
	body    body
	attempt attempt

	// answered is set once the exchange's fields have passed to the second half.
	answered  bool
	continued bool // the client has been told to send its body
}

func (cl *client) newCall(x *exchange.Exchange, p *proxy) *call {
	var c *call
	if last := len(cl.spare) - 1; last >= 0 {
		c, cl.spare = cl.spare[last], cl.spare[:last]
	} else {
		c = &call{client: cl}
		c.signal.Bind(cl.loop, c)
		c.timer.Bind(c)
	}
	cl.calls.Add(1)
	x.Hold()
	x.OnAbort(&c.signal)
	c.x, c.proxy, c.settings = x, p, x.Route().Settings
	if c.body.framing = http1.RequestFraming(&x.Request); c.body.framing == http1.NoBody {
		c.body.state = exchange.Ended
	}
	c.attempt.call = c
	x.Backend = p.backend.Config().Name
	return c
}

func (c *call) now() time.Duration { return c.client.loop.Now() }

// Run does whatever has become possible. Socket events, wakes and the timer all come here.
func (c *call) Run() {
	if c.x == nil {
		return
	}
	loop, a := c.client.loop, &c.attempt
	deadline := reactor.After(c.x.Started, c.settings.Timeouts.Request)
	switch {
	case c.x.Aborted():
		c.end(c.x.Reason())
		return
	case loop.Passed(deadline):
		a.blame()
		c.end(exchange.RequestTimeout, errRequestTimeout)
		return
	}
	f := a.advance()
	for f != nil && a.tryAgain(f) {
		f = a.advance()
	}
	switch {
	case f != nil:
		c.end(f.reason, f.cause)
	case a.state == over:
		c.end(exchange.Complete, nil)
	default:
		loop.Schedule(&c.timer, reactor.Earliest(deadline, a.due))
		if c.reply != nil && !c.answered {
			c.answered = true
			c.x.Answer()
		}
	}
}

// Crash ends a call whose own code panicked.
func (c *call) Crash(cause error) {
	if c.x != nil {
		c.end(exchange.InternalError, cause)
	}
}

// end lets go of everything, and sees to it that the exchange has an answer. The connection and
// the backend's slot are free before the client can know, so that its next request finds them.
func (c *call) end(reason exchange.Reason, cause error) {
	x, reply, answered := c.x, c.reply, c.answered
	whole := c.attempt.state >= replied
	c.attempt.release()
	c.body.forget()
	c.job = job{}
	cl := c.client
	cl.loop.Forget(&c.timer)
	if len(cl.spare) < spareCalls {
		cl.spare = append(cl.spare, c)
	}

	x.RequestBody.Abandon()
	switch {
	case !whole && answered:
		x.Note(reason, cause)
		reply.Break()
	case !whole:
		x.Fail(reason, cause)
	case !answered:
		x.Answer()
	}
	x.Release()
	cl.calls.Add(-1)
}
