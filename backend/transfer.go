package backend

import (
	"errors"

	"tandem/internal/exchange"
	"tandem/internal/reactor"
)

var (
	errFirstByte = errors.New("no reply within the route's timeouts.firstByte")
	errIdle      = errors.New("the upstream was silent, or read nothing, for the route's timeouts.idle")
)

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
	limit, reason, cause := c.proxy.Settings.Timeouts.Idle, exchange.UpstreamStalled, errIdle
	if a.state == awaiting && !backlogged {
		limit, reason, cause = c.proxy.Settings.Timeouts.FirstByte, exchange.UpstreamTimeout, errFirstByte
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
