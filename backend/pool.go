package backend

import (
	"syscall"
	"time"

	"tandem/internal/reactor"
	"tandem/internal/upstream"
)

// pool is one reactor's connections to one endpoint. It exists while it has any.
type pool struct {
	client   *client
	endpoint *upstream.Endpoint
	backend  *upstream.Backend
	// newest heads the idle list. Taking the newest lets the others expire after a burst.
	newest     *conn
	idle, open int
}

// takeIdle returns a pooled connection to the endpoint, or nil.
func (cl *client) takeIdle(endpoint *upstream.Endpoint, user *call) *conn {
	p := cl.pools[endpoint]
	for p != nil && p.newest != nil && p.newest.secure != endpoint.TLS() {
		p.newest.close()
	}
	if p == nil || p.newest == nil {
		return nil
	}
	c := p.newest
	p.unlink(c)
	cl.loop.Schedule(&c.timer, 0)
	c.call, c.reused, c.sentBefore = user, true, c.socket.Sent
	return c
}

// dial begins a new connection to the endpoint.
func (cl *client) dial(backend *upstream.Backend, endpoint *upstream.Endpoint, user *call) (*conn, error) {
	if cl.peers.descriptors.Spent() {
		return nil, syscall.EMFILE
	}
	c := &conn{call: user, secure: endpoint.TLS()}
	if err := cl.loop.Dial(&c.socket, endpoint.Address, c); err != nil {
		return nil, err
	}
	if c.pool = cl.pools[endpoint]; c.pool == nil {
		c.pool = &pool{client: cl, endpoint: endpoint, backend: backend}
		cl.pools[endpoint] = c.pool
	}
	c.pool.open++
	cl.peers.descriptors.Count(1)
	c.timer.Bind(c)
	return c, nil
}

func (cl *client) closeIdle() {
	for _, p := range cl.pools {
		p.closeIdle()
	}
}

func (p *pool) closeIdle() {
	for p.newest != nil {
		p.newest.close()
	}
}

// keep pools a connection that has finished a call cleanly. The upstream's own idle limit is
// within, or 0; staying well inside it avoids sending a request just as the upstream closes.
func (c *conn) keep(within time.Duration) {
	p := c.pool
	loop, settings := p.client.loop, &p.backend.Config().Pool
	reactors := len(p.client.peers.clients)
	if p.idle*reactors >= settings.MaxIdle || p.endpoint.Retired() || c.socket.HasUnread() {
		c.close()
		return
	}
	c.call, c.older = nil, p.newest
	if p.newest != nil {
		p.newest.newer = c
	}
	p.newest = c
	p.idle++
	c.expiry = loop.Now() + reactor.Earliest(settings.IdleTimeout, within-min(within/4, time.Second))
	loop.Schedule(&c.timer, c.expiry)
	c.checkIdle()
}

// Run passes an event on to the call.
func (c *conn) Run() {
	if c.call != nil {
		reactor.Protect(c.call)
	} else {
		c.checkIdle()
	}
}

// checkIdle closes an idle connection that has expired, was closed, or has spoken out of turn.
func (c *conn) checkIdle() {
	n, err := c.socket.Read(func(data []byte) int { return len(data) })
	if n > 0 || err != nil || c.pool.client.loop.Passed(c.expiry) {
		c.close()
	}
}

func (c *conn) close() {
	p := c.pool
	if c.call == nil {
		p.unlink(c)
	}
	c.socket.Close()
	p.client.peers.descriptors.Count(-1)
	p.client.loop.Forget(&c.timer)
	if p.open--; p.open == 0 {
		delete(p.client.pools, p.endpoint)
	}
}

func (p *pool) unlink(c *conn) {
	if c.older != nil {
		c.older.newer = c.newer
	}
	if c.newer != nil {
		c.newer.older = c.older
	} else {
		p.newest = c.older
	}
	c.older, c.newer = nil, nil
	p.idle--
}
