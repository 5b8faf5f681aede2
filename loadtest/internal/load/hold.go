package load

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"tandem/loadtest/internal/origin"
)

// holdWindow is how many requests may be on their way to the origin at once. It stays under any
// listen backlog, so that no connection waits for a retransmitted SYN.
const holdWindow = 100

// Waiters describes requests for /held/{id}, with ids from 0.
type Waiters struct {
	Count int
	Calls int                    // how many calls to the origin each one causes
	Reply func(id string) []byte // what each must get in the end
}

// Relayed is count requests that a proxy passes on as they are.
func Relayed(count int) Waiters {
	return Waiters{Count: count, Calls: 1, Reply: func(id string) []byte { return []byte(id) }}
}

// Held is a set of requests, one on each connection, that the origin has not answered.
type Held struct {
	upstream *origin.Origin
	waiters  Waiters
	conns    []net.Conn
}

// Hold sends the requests through the proxy at address and returns once upstream has all their calls.
func (c Client) Hold(ctx context.Context, address string, upstream *origin.Origin, waiters Waiters) (*Held, error) {
	h := &Held{upstream: upstream, waiters: waiters}
	if err := h.open(ctx, c.dialer(), address, waiters.Count); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

func (c Client) dialer() dialFunc {
	plain := &net.Dialer{Timeout: requestTimeout, KeepAlive: -1}
	if c.Roots == nil {
		return plain.DialContext
	}
	return (&tls.Dialer{NetDialer: plain, Config: c.tlsConfig()}).DialContext
}

func (h *Held) open(ctx context.Context, dial dialFunc, address string, count int) error {
	for id := range count {
		conn, err := dial(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("connection %d of %d: %w", id+1, count, err)
		}
		h.conns = append(h.conns, conn)
		_, err = fmt.Fprintf(conn, "GET /held/%d HTTP/1.1\r\nHost: %s\r\nUser-Agent: loadtest\r\nAccept: */*\r\n\r\n", id, address)
		if err != nil {
			return fmt.Errorf("request %d of %d: %w", id+1, count, err)
		}
		if err := h.awaitArrival(ctx, id+1-holdWindow); err != nil {
			return err
		}
	}
	return h.awaitArrival(ctx, count)
}

func (h *Held) awaitArrival(ctx context.Context, count int) error {
	for start := time.Now(); h.upstream.Held() < count*h.waiters.Calls; time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if time.Since(start) > requestTimeout {
			return fmt.Errorf("only %d of the first %d requests reached the origin", h.upstream.Held()/h.waiters.Calls, len(h.conns))
		}
	}
	return nil
}

// Release has the origin answer, and counts the requests that do not get their own reply.
func (h *Held) Release(ctx context.Context) (failed int64) {
	defer context.AfterFunc(ctx, h.Close)()
	h.upstream.Release()
	deadline := time.Now().Add(3 * requestTimeout)
	reader := bufio.NewReader(nil)
	for id, conn := range h.conns {
		_ = conn.SetReadDeadline(deadline) // it fails on a closed connection, and then so does the read
		reader.Reset(conn)
		response, err := http.ReadResponse(reader, nil)
		if err != nil || expect(response, h.waiters.Reply(strconv.Itoa(id))) != nil {
			failed++
		}
	}
	return failed
}

// Close drops the connections with a reset, which leaves no ports in TIME_WAIT for the next run.
func (h *Held) Close() {
	for _, conn := range h.conns {
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn()
		}
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0)
		}
		_ = conn.Close()
	}
}
