package backend

import (
	"context"
	"net"
	"sync"
	"syscall"
	"time"

	"tandem/internal/reactor"
)

// countedConn is a connection of net/http's that is counted among the descriptors until it closes.
type countedConn struct {
	net.Conn
	descriptors *reactor.Descriptors
	once        sync.Once
}

func (c *countedConn) Close() error {
	defer c.once.Do(func() { c.descriptors.Count(-1) })
	return c.Conn.Close()
}

// dialCounted blocks, so no reactor calls it.
func (cs *Clients) dialCounted(ctx context.Context, dialer *net.Dialer, network, address string) (net.Conn, error) {
	if cs.descriptors.Spent() {
		cs.CloseIdle()
		time.Sleep(dialPause)
	}
	if cs.descriptors.Spent() {
		return nil, syscall.EMFILE
	}
	cs.descriptors.Count(1)
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		cs.descriptors.Count(-1)
		return nil, err
	}
	return &countedConn{Conn: conn, descriptors: cs.descriptors}, nil
}
