package backend

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"tandem/internal/exchange"
	"tandem/internal/http1"
	"tandem/internal/reactor"
	"tandem/internal/upstream"
)

const (
	// replyWindow is how much of one stream's reply an upstream may send ahead of the client.
	replyWindow = 512 << 10
	// deadAfter is how long a shared connection may leave its data unacknowledged. Pings would find
	// that out too, but gRPC servers close a connection for them.
	deadAfter = 20 * time.Second
	// longestDial bounds a dial for a route that has no timeouts.connect.
	longestDial = 2 * time.Minute
)

var errNoHTTP2 = errors.New("the upstream does not offer HTTP/2; set the backend's protocol to http1")

// sharedPools is the HTTP/2 connections, which all reactors share. One lock guards all of it, and
// is never held across I/O.
type sharedPools struct {
	mu    sync.Mutex
	pools map[*upstream.Endpoint]*sharedPool
}

// sharedPool is the HTTP/2 connections to one endpoint.
type sharedPool struct {
	clients  *Clients
	backend  *upstream.Backend
	endpoint *upstream.Endpoint
	conns    []*sharedConn
	// dial is under way, or nil. There is one at a time, since one connection serves many streams.
	dial *sharedDial
}

type sharedConn struct {
	*http.ClientConn
	pool    *sharedPool
	secure  *tls.Config
	streams int
}

type sharedDial struct {
	waiting map[*stream]struct{}
	failure *failure
}

// each calls visit under the lock, and forgets what has closed.
func (ps *sharedPools) each(visit func(*sharedPool)) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.sweep()
	for _, p := range ps.pools {
		visit(p)
	}
}

func (ps *sharedPools) sweep() {
	for endpoint, p := range ps.pools {
		if p.forgetClosed(); len(p.conns) == 0 && p.dial == nil {
			delete(ps.pools, endpoint)
		}
	}
}

func (p *sharedPool) forgetClosed() {
	p.conns = slices.DeleteFunc(p.conns, func(c *sharedConn) bool { return c.Err() != nil })
}

// reserve gives s a place on a connection, or else has it woken when a new one has been tried.
func (ps *sharedPools) reserve(s *stream) *failure {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if d := s.dial; d != nil && (d.waiting != nil || d.failure != nil) {
		return d.failure
	}
	p := ps.pools[s.endpoint]
	if p == nil {
		if ps.sweep(); ps.pools == nil {
			ps.pools = map[*upstream.Endpoint]*sharedPool{}
		}
		p = &sharedPool{clients: s.call.client.peers, backend: s.call.proxy.backend, endpoint: s.endpoint}
		ps.pools[s.endpoint] = p
	}
	secure := p.endpoint.TLS()
	for _, c := range p.conns {
		if c.secure == secure && c.Reserve() == nil {
			c.streams++
			s.conn = c
			return nil
		}
	}
	if p.dial == nil {
		p.forgetClosed()
		p.dial = &sharedDial{waiting: map[*stream]struct{}{}}
		go p.connect(secure, reactor.Earliest(s.call.proxy.Settings.Timeouts.Connect, longestDial))
	}
	s.dial = p.dial
	s.dial.waiting[s] = struct{}{}
	return nil
}

// leave undoes reserve.
func (ps *sharedPools) leave(s *stream) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if s.dial != nil {
		delete(s.dial.waiting, s)
	}
	if c := s.conn; c != nil {
		c.streams--
		p := c.pool
		if c.streams == 0 && (p.endpoint.Retired() || c.secure != p.endpoint.TLS() || p.backend.Config().Pool.MaxIdle == 0) {
			p.close(c)
		}
	}
}

func (p *sharedPool) count() (open, idle int) {
	for _, c := range p.conns {
		if c.streams == 0 {
			idle++
		}
	}
	return len(p.conns), idle
}

func (p *sharedPool) closeIdle() {
	for _, c := range slices.Clone(p.conns) {
		if c.streams == 0 {
			p.close(c)
		}
	}
}

func (p *sharedPool) close(c *sharedConn) {
	p.conns = slices.DeleteFunc(p.conns, func(other *sharedConn) bool { return other == c })
	go func() { _ = c.Close() }() // which may wait for the peer, and leaves nothing to do if it fails
}

func (p *sharedPool) connect(secure *tls.Config, limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	conn, f := p.open(ctx, secure)
	if f != nil && ctx.Err() != nil {
		f = &failure{reason: exchange.ConnectTimeout, cause: errConnectTimeout, unseen: true}
	}
	p.clients.shared.mu.Lock()
	defer p.clients.shared.mu.Unlock()
	if f == nil {
		p.conns = append(p.conns, &sharedConn{ClientConn: conn, pool: p, secure: secure})
	}
	for s := range p.dial.waiting {
		s.waker.Wake()
	}
	p.dial.waiting, p.dial.failure = nil, f
	p.dial = nil
}

func (p *sharedPool) open(ctx context.Context, secure *tls.Config) (*http.ClientConn, *failure) {
	var dialer net.Dialer
	network, address := "unix", p.endpoint.Address.Path
	if address == "" {
		network, address = "tcp", p.endpoint.Address.TCP.String()
		dialer.Control = func(_, _ string, raw syscall.RawConn) (failed error) {
			err := raw.Control(func(fd uintptr) { failed = reactor.GiveUpAfter(fd, deadAfter) })
			return errors.Join(err, failed)
		}
	}
	conn, err := p.clients.dialCounted(ctx, &dialer, network, address)
	if err != nil {
		return nil, connectFailure(err)
	}
	if secure != nil {
		secure = secure.Clone()
		secure.NextProtos = []string{"h2", "http/1.1"} // so that a refusal can be told from other faults
		client := tls.Client(conn, secure)
		if err = client.HandshakeContext(ctx); err == nil && client.ConnectionState().NegotiatedProtocol != "h2" {
			err = errNoHTTP2
		}
		if err != nil {
			_ = conn.Close() // the first error is the one to tell
			return nil, handshakeFailure(err)
		}
		conn = client
	}
	// To net/http the connection is ready for the preface, whatever lies beneath.
	transport := &http.Transport{
		Protocols: new(http.Protocols), DisableCompression: true,
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		IdleConnTimeout: p.backend.Config().Pool.IdleTimeout, MaxResponseHeaderBytes: http1.MaxReplyHeadBytes,
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: replyWindow, MaxReadFrameSize: 16 << 10},
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	client, err := transport.NewClientConn(ctx, "http", "upstream:80")
	if err != nil {
		_ = conn.Close() // as above
		return nil, connectFailure(err)
	}
	return client, nil
}
