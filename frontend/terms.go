package frontend

import (
	"crypto/tls"
	"sync/atomic"
)

// terms is what a connection was admitted under. Its settings follow reloads until the listener
// goes, or asks more of its clients. From then on its connections drain under the last settings
// that were meant for them.
type terms struct {
	current  atomic.Pointer[listenerSettings]
	draining atomic.Bool
}

func (t *terms) settings() *listenerSettings { return t.current.Load() }

// stricter reports whether next could turn away a client that old let in. Each is nil for plain text.
func stricter(old, next *tls.Config) bool {
	if old == nil || next == nil {
		return next != nil
	}
	return next.MinVersion > old.MinVersion || next.ClientAuth > old.ClientAuth ||
		next.ClientCAs != nil && !next.ClientCAs.Equal(old.ClientCAs)
}

// drain has each connection under t close after its request, or soon if it has none.
func (f *Frontend) drain(t *terms) {
	t.draining.Store(true)
	f.eachConn(func(c *conn) {
		if c.terms == t {
			c.signal.Wake()
		}
	})
	f.multiplexed.each(func(m *multiplexed) {
		if m.terms == t {
			m.drain()
		}
	})
}
