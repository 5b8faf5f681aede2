package baseline

import (
	"context"
	"net"
	"time"
)

const (
	// clientIdle frees a thread from a client that has gone quiet.
	clientIdle = time.Minute
	// acceptPause is the wait after a failed accept, such as one for lack of descriptors.
	acceptPause = 50 * time.Millisecond
)

// classic gives each connection a thread for as long as it is open. The connections that find none
// wait in the kernel's listen queue.
type classic struct {
	listener net.Listener
	upstream upstream
	cancel   context.CancelFunc
}

func startClassic(config Config, to upstream) (Proxy, error) {
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &classic{listener, to, cancel}
	for range config.Threads {
		go c.thread(ctx)
	}
	return c, nil
}

func (c *classic) Address() string { return c.listener.Addr().String() }

func (c *classic) Close() {
	c.cancel()
	_ = c.listener.Close() // it fails only the second time
}

func (c *classic) thread(ctx context.Context) {
	for ctx.Err() == nil {
		conn, err := c.listener.Accept()
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		c.serve(conn)
		stop()
	}
}

func (c *classic) serve(conn net.Conn) {
	defer conn.Close()
	var unread []byte
	buffer := make([]byte, 16<<10)
	for {
		var r request
		for {
			if unread = unread[r.consume(unread):]; r.ready() {
				break
			}
			_ = conn.SetReadDeadline(time.Now().Add(clientIdle)) // a failure shows in the read
			n, err := conn.Read(buffer)
			if err != nil {
				return
			}
			unread = append(unread, buffer[:n]...)
		}
		answer := c.upstream.handle(&r)
		_ = conn.SetWriteDeadline(time.Now().Add(clientIdle)) // a failure shows in the write
		if _, err := conn.Write(answer.wire); err != nil || answer.last {
			return
		}
	}
}
