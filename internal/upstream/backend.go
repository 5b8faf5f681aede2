// Package upstream decides whether, when and where an attempt goes to a backend. It opens no socket
// for a request. Every event loop may call it at once, and nothing in it blocks. Each `now` is on
// the clock of reactor.Now.
package upstream

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/reactor"
	"tandem/internal/upstream/discovery"
)

// Endpoint is one address of a backend.
type Endpoint struct {
	Address reactor.Address
	URL     config.URL
	// Name stands for the endpoint in logs.
	Name string

	retired atomic.Bool
}

// Retired reports whether DNS has stopped listing the endpoint.
func (e *Endpoint) Retired() bool { return e.retired.Load() }

// Backend is the live state of a configured backend.
type Backend struct {
	cfg  *config.Backend
	stop context.CancelFunc
	view atomic.Pointer[view]
	turn atomic.Uint64

	mu      sync.Mutex
	sources [][]*Endpoint
	told    []bool
	waiters map[*Claim]exchange.Waker
}

type view struct {
	endpoints []*Endpoint
	wheel     wheel
	pending   bool
	err       error
}

// New starts a backend's background work.
func New(cfg *config.Backend) *Backend {
	ctx, stop := context.WithCancel(context.Background())
	b := &Backend{cfg: cfg, stop: stop, sources: make([][]*Endpoint, len(cfg.Endpoints)), told: make([]bool, len(cfg.Endpoints))}
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, e := range cfg.Endpoints {
		if ip, err := netip.ParseAddr(e.URL.Host); err == nil {
			b.sources[i] = []*Endpoint{{Address: reactor.Address{TCP: netip.AddrPortFrom(ip.Unmap(), e.URL.Port)}, URL: e.URL, Name: e.URL.Address}}
		} else if e.URL.Scheme == config.SchemeUnix {
			b.sources[i] = []*Endpoint{{Address: reactor.Address{Path: e.URL.Address}, URL: e.URL, Name: e.URL.String()}}
		} else {
			query := discovery.Query{Name: e.URL.Host, Port: e.URL.Port, Refresh: 10 * time.Second}
			discovery.Follow(ctx, query, func(targets []discovery.Target, err error) { b.learn(i, targets, err) })
		}
		b.told[i] = b.sources[i] != nil
	}
	b.publish(nil)
	return b
}

// Close stops the background work. Claims under way may still finish.
func (b *Backend) Close() { b.stop() }

// Config returns what New was given.
func (b *Backend) Config() *config.Backend { return b.cfg }

func (b *Backend) learn(source int, targets []discovery.Target, err error) {
	b.mu.Lock()
	old := b.sources[source]
	b.sources[source], b.told[source] = nil, true
	for _, t := range targets {
		for _, ip := range t.Addresses {
			address := reactor.Address{TCP: netip.AddrPortFrom(ip, t.Port)}
			e := &Endpoint{Address: address, URL: b.cfg.Endpoints[source].URL, Name: address.String()}
			if i := slices.IndexFunc(old, func(e *Endpoint) bool { return e.Address == address }); i >= 0 {
				e, old = old[i], slices.Delete(old, i, i+1)
			}
			b.sources[source] = append(b.sources[source], e)
		}
	}
	for _, e := range old {
		e.retired.Store(true)
	}
	b.publish(err)
	waiters := b.waiters
	b.waiters = nil
	b.mu.Unlock()
	for _, w := range waiters {
		w.Wake()
	}
}

func (b *Backend) publish(err error) {
	v := &view{pending: slices.Contains(b.told, false), err: err}
	var weights []float64
	for i, endpoints := range b.sources {
		for _, e := range endpoints {
			v.endpoints = append(v.endpoints, e)
			weights = append(weights, float64(b.cfg.Endpoints[i].Weight)/float64(len(endpoints)))
		}
	}
	v.wheel = newWheel(weights)
	b.view.Store(v)
}
