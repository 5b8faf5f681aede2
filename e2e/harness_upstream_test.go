package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// upstream is a raw mock server. A test either takes its requests one by one
// with next, or gives it a script with serve.
type upstream struct {
	r        *rig
	addr     string
	url      string
	calls    chan *call
	ctx      context.Context // ends with the test
	accepted atomic.Int64
	open     atomic.Int64 // connections not yet seen to end
	requests atomic.Int64
}

// call is a request whose head has arrived, with the connection it came on.
type call struct {
	*wire
	*message
	connection int64 // 1 for the upstream's first connection
	released   chan struct{}
}

func (r *rig) upstream() *upstream {
	r.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r, err)
	if r.transport == overTLS {
		listener = securedListener{listener, r.ca.issue().serverTLS()}
	}
	u := r.upstreamOn(listener)
	switch r.transport {
	case overTLS:
		u.url = "https://" + u.addr
	case overHTTP2Out:
		u.url = "h2c://" + r.translator(u.url)
	}
	return u
}

func (r *rig) upstreamOn(listener net.Listener) *upstream {
	ctx, cancel := context.WithCancel(context.Background())
	addr := listener.Addr().String()
	u := &upstream{r: r, addr: addr, url: "http://" + addr, calls: make(chan *call), ctx: ctx}
	r.own(listener)
	r.own(closerFunc(cancel))
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			u.open.Add(1)
			number := u.accepted.Add(1)
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			spawn(func(t failer) { u.readRequests(newWire(t, conn), number) })
		}
	}()
	return u
}

func (u *upstream) readRequests(w *wire, connection int64) {
	defer u.open.Add(-1)
	defer w.close()
	for {
		if _, err := w.in.Peek(1); errors.Is(err, os.ErrDeadlineExceeded) {
			continue // closing here would hide a connection that the gateway has leaked
		} else if err != nil {
			return
		}
		u.requests.Add(1)
		c := &call{wire: &wire{conn: w.conn, in: w.in}, message: w.head(), connection: connection, released: make(chan struct{})}
		select {
		case u.calls <- c:
		case <-u.ctx.Done():
			return
		}
		select {
		case <-c.released:
		case <-u.ctx.Done():
			return
		}
	}
}

// next waits for the next request head, on any connection.
func (u *upstream) next() *call {
	u.r.Helper()
	select {
	case c := <-u.calls:
		return c.reportTo(u.r)
	case <-time.After(patience):
		u.r.Fatalf("no request reached the upstream in %v", patience)
		return nil
	}
}

// serve runs script for every request, each on its own goroutine. A failed
// check in the script closes the connection.
func (u *upstream) serve(script func(c *call)) *upstream {
	go func() {
		for {
			select {
			case c := <-u.calls:
				spawn(func(t failer) {
					finished := false
					defer func() {
						if !finished {
							c.close()
						}
						c.release()
					}()
					script(c.reportTo(t))
					finished = true
				})
			case <-u.ctx.Done():
				return
			}
		}
	}()
	return u
}

func (c *call) reportTo(t failer) *call {
	c.wire.t, c.message.t = t, t
	return c
}

// release lets the connection wait for another request.
func (c *call) release() { close(c.released) }

// answer reads the rest of the request, sends bytes and releases the connection.
func (c *call) answer(parts ...string) {
	c.wire.t.Helper()
	c.finish()
	c.send(parts...)
	c.release()
}

// echo is a script that sends the request back as a body: see message.seen.
func echo(c *call) {
	c.finish()
	c.send(ok(c.raw + c.body))
}

// says is a script that answers every request with this body.
func says(body string) func(*call) {
	return func(c *call) {
		c.finish()
		c.send(ok(body))
	}
}

// origin serves a net/http handler and returns its URL.
func (r *rig) origin(handler http.Handler) string {
	server := httptest.NewServer(handler)
	r.own(closerFunc(func() {
		server.CloseClientConnections()
		server.Close()
	}))
	return server.URL
}

// boundSocket reserves a loopback port for the length of the test.
func (r *rig) boundSocket() (fd int, addr string) {
	r.Helper()
	// Other tests start processes all the time; none may inherit the socket.
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(fd)
	syscall.ForkLock.RUnlock()
	must(r, err)
	r.own(closerFunc(func() { _ = syscall.Close(fd) }))
	must(r, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	name, err := syscall.Getsockname(fd)
	must(r, err)
	return fd, fmt.Sprintf("127.0.0.1:%d", name.(*syscall.SockaddrInet4).Port)
}

// refusingURL leads to a port that refuses connections. A closed listener's
// port would not do: another test could be given it.
func (r *rig) refusingURL() string {
	r.Helper()
	r.needLinux("elsewhere a bound port that does not listen may stay silent")
	_, addr := r.boundSocket()
	return "http://" + addr
}

// unreachableURL leads to a port where connecting never ends, because its
// accept queue is full.
func (r *rig) unreachableURL() string {
	r.Helper()
	r.needLinux("a backlog of zero must hold exactly one connection")
	fd, addr := r.boundSocket()
	must(r, syscall.Listen(fd, 0))
	filler, err := net.DialTimeout("tcp", addr, patience)
	must(r, err)
	r.own(filler)
	return "http://" + addr
}
