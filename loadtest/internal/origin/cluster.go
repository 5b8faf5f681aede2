package origin

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// Cluster is endpoints that answer every path with the small body, in the time that one Model takes.
// A request whose connection closes is given up at once.
type Cluster struct {
	Addresses []string

	server      *http.Server
	calls, open atomic.Int64
}

// ListenCluster serves on loopback until Close.
func ListenCluster(endpoints int, model Model) (*Cluster, error) {
	c, body := &Cluster{}, Body(SmallBytes)
	c.server = &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.calls.Add(1)
		c.open.Add(1)
		err := model(r.Context())
		c.open.Add(-1)
		if err == nil {
			reply(w, body)
		}
	})}
	for range endpoints {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			c.Close()
			return nil, err
		}
		c.Addresses = append(c.Addresses, listener.Addr().String())
		go func() { _ = c.server.Serve(listener) }() // it returns when Close is called
	}
	return c, nil
}

// Calls counts the requests that have arrived.
func (c *Cluster) Calls() int { return int(c.calls.Load()) }

// Open counts the requests that are being worked on or waiting.
func (c *Cluster) Open() int { return int(c.open.Load()) }

// Close drops the listeners and every connection.
func (c *Cluster) Close() { _ = c.server.Close() }
