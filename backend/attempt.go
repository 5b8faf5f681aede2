package backend

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"tandem/internal/exchange"
	"tandem/internal/http1"
	"tandem/internal/message"
	"tandem/internal/reactor"
	"tandem/internal/upstream"
)

// dialPause is the wait before another try when a dial finds no room, here or at the upstream.
const dialPause = 10 * time.Millisecond

var (
	errConnectTimeout = errors.New("no connection within the route's timeouts.connect")
	errFirstByte      = errors.New("no reply within the route's timeouts.firstByte")
	errIdle           = errors.New("the upstream was silent, or read nothing, for the route's timeouts.idle")
)

// attemptState is where an attempt stands. It only moves forward, except that tryAgain takes an
// attempt with no reply back to claiming or dialling.
//
//	unclaimed ▶ claiming ▶ dialling ▶ connecting ▶ awaiting ▶ receiving ▶ replied ▶ over
//	                          └─── a pooled connection ──▲
type attemptState uint8

const (
	unclaimed  attemptState = iota
	claiming                // waits for the backend to give it an endpoint
	dialling                // has an endpoint and no socket
	connecting              // waits for the handshake
	awaiting                // sends the request, and waits for the final head
	receiving               // relays the reply's body
	replied                 // has the whole reply, and is still sending
	over
)

// attempt is one try at getting a reply from a backend.
type attempt struct {
	call  *call
	claim upstream.Claim
	// since is when the present wait began, and due is when to look again without an event.
	since, due time.Duration
	state      attemptState
	// mustDial is set once a pooled connection has let the attempt down.
	mustDial bool
	resent   bool // to a second endpoint, after the first may have seen it
	reported bool
	wire
}

// wire is an attempt's use of one connection.
type wire struct {
	conn        *conn
	sentBefore  int64 // on the connection, by earlier calls
	offset      int64 // into the request's body
	replayUntil time.Duration
	continueAt  time.Duration
	scanner     http1.HeadScanner
	decoder     http1.Decoder
	plan        replyPlan
	sendErr     error
	sending     sendState
	heard       bool // something of a reply has come
	paused      bool // the reply's stream is full
	refused     bool // the reply says that the rest of the request is not wanted
	tunnel      bool
}

// failure is why an attempt cannot go on as it is.
type failure struct {
	reason exchange.Reason
	cause  error
	// unseen is set when the upstream cannot have read the request.
	unseen bool
}

func (a *attempt) enter(next attemptState) { a.state, a.since = next, a.call.now() }

func (a *attempt) lookAgain(at time.Duration) { a.due = reactor.Earliest(a.due, at) }

// advance takes the attempt as far as it can go now.
func (a *attempt) advance() (f *failure) {
	a.due = 0
	if a.state <= claiming {
		f = a.awaitEndpoint()
	}
	if f == nil && a.state == dialling {
		f = a.dial()
	}
	if f == nil && a.state == connecting {
		f = a.awaitConnection()
	}
	if f == nil && a.state >= awaiting {
		f = a.transfer()
	}
	return f
}

func (a *attempt) awaitEndpoint() *failure {
	c := a.call
	var state upstream.State
	if a.state == unclaimed {
		a.enter(claiming)
		state = a.claim.Acquire(c.proxy.backend, upstream.Demand{Waker: &c.signal}, c.now())
	} else {
		state = a.claim.Poll(c.now())
	}
	switch state {
	case upstream.Granted:
		a.enter(dialling)
	case upstream.Waiting:
		a.lookAgain(a.claim.Deadline())
	case upstream.Refused:
		reason, _, cause := a.claim.Refusal()
		return &failure{reason: reason, cause: cause}
	}
	return nil
}

func (a *attempt) dial() *failure {
	c, endpoint := a.call, a.claim.Endpoint()
	c.x.Endpoint = endpoint.Name
	if !a.mustDial {
		if a.conn = c.client.takeIdle(endpoint, c); a.conn != nil {
			c.x.Attempts++
			a.sentBefore = a.conn.socket.Sent
			a.enter(awaiting)
			return nil
		}
	}
	conn, err := c.client.dial(c.proxy.backend, endpoint, c)
	switch {
	case errors.Is(err, syscall.EAGAIN): // a Unix socket's backlog is full
		a.lookAgain(c.now() + dialPause)
		return a.checkConnectTime()
	case reactor.Exhausted(err) && c.now() < a.since+dialPause:
		c.client.peers.CloseIdle()
		a.lookAgain(a.since + dialPause)
		return nil
	case reactor.Exhausted(err):
		return &failure{reason: exchange.Overloaded, cause: fmt.Errorf("connect: %w; raise the descriptor limit", err)}
	}
	c.x.Attempts++
	if err != nil {
		return connectFailure(err)
	}
	a.conn, a.state = conn, connecting // the connect timeout runs on from dialling
	return nil
}

func connectFailure(err error) *failure {
	return &failure{exchange.ConnectFailed, fmt.Errorf("connect: %w", err), true}
}

func (a *attempt) awaitConnection() *failure {
	switch connected, err := a.conn.socket.Connected(); {
	case err != nil:
		return connectFailure(err)
	case connected:
		a.enter(awaiting)
		return nil
	}
	return a.checkConnectTime()
}

func (a *attempt) checkConnectTime() *failure {
	deadline := reactor.After(a.since, a.call.settings.Timeouts.Connect)
	if a.call.client.loop.Passed(deadline) {
		return &failure{exchange.ConnectTimeout, errConnectTimeout, true}
	}
	a.lookAgain(deadline)
	return nil
}

// transfer moves both directions along. It makes at most one read and one write.
func (a *attempt) transfer() *failure {
	socket := &a.conn.socket
	sent := socket.Sent
	if f := a.send(); f != nil {
		return f
	}
	received, f := a.receive()
	if f != nil {
		return f
	}
	if a.state == replied && !a.stillSending() {
		a.state = over
		return nil
	}
	a.trimBody()
	a.promptClient()
	return a.watchSilence(received || socket.Sent != sent)
}

// watchSilence applies the timeouts, but only to the time that is the upstream's to answer for.
func (a *attempt) watchSilence(progress bool) *failure {
	c, socket := a.call, &a.conn.socket
	backlogged := socket.Backlogged()
	switch {
	case !backlogged && (a.paused || a.state == awaiting && a.sending == sendingBody):
		a.since = 0 // it is the client's turn
		return nil
	case a.since == 0:
		a.since = c.now()
	case a.state == receiving && c.x.Left():
		// A reply that nobody will read gets timeouts.idle in all, since it may be endless.
	case progress, a.paused, backlogged && socket.Draining():
		a.since = c.now()
	}
	limit, reason, cause := c.settings.Timeouts.Idle, exchange.UpstreamStalled, errIdle
	if a.state == awaiting && !backlogged {
		limit, reason, cause = c.settings.Timeouts.FirstByte, exchange.UpstreamTimeout, errFirstByte
	}
	deadline := reactor.After(a.since, limit)
	if c.client.loop.Passed(deadline) {
		return &failure{reason: reason, cause: cause}
	}
	a.lookAgain(deadline)
	if backlogged {
		a.lookAgain(reactor.After(c.now(), limit/4))
	}
	return nil
}

// tryAgain recovers from a failure where that is safe whatever the route says: the upstream has
// not seen the request, or the request is idempotent and nothing of a reply has come.
func (a *attempt) tryAgain(f *failure) bool {
	c := a.call
	safe := a.state <= awaiting && c.body.replayable() &&
		(f.unseen || f.reason == exchange.UpstreamClosed && !a.heard && !a.resent && message.Idempotent(c.x.Request.Method))
	switch {
	case !safe:
		if f.upstreamsFault() {
			a.blame()
		}
		return false
	case a.conn != nil && a.conn.reused:
		// Closing an idle connection is no fault of the endpoint.
		a.hangUp()
		a.mustDial = true
		a.enter(dialling)
		return true
	}
	a.hangUp()
	a.mustDial, a.resent = false, a.resent || !f.unseen
	switch a.claim.Failover(c.now()) {
	case upstream.Granted:
		a.enter(dialling)
	case upstream.Waiting:
		a.enter(claiming)
	case upstream.Refused:
		return false
	}
	return true
}

func (f *failure) upstreamsFault() bool {
	return f.reason != exchange.Overloaded && f.reason != exchange.ClientAbort
}

// blame counts a failure against the endpoint, if the attempt had got as far as one.
func (a *attempt) blame() {
	if a.state >= dialling {
		a.report(upstream.Failure)
	}
}

func (a *attempt) report(outcome upstream.Outcome) {
	if !a.reported {
		a.reported = true
		a.claim.Report(outcome, a.call.now())
	}
}

// hangUp pools the connection if it is known to be between messages, and closes it otherwise.
func (a *attempt) hangUp() {
	switch {
	case a.conn == nil:
	case a.state == over && a.plan.reusable && a.sending == sentAll && !a.conn.socket.Backlogged():
		a.conn.keep(a.plan.within)
	default:
		a.conn.close()
	}
	a.wire = wire{}
}

func (a *attempt) release() {
	a.hangUp()
	if a.state != unclaimed {
		a.claim.Release(a.call.now())
	}
}
