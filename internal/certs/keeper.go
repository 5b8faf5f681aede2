// Package certs keeps the gateway's certificates current: it chooses one for each handshake,
// follows their files, and obtains others by ACME. The wiring calls it, one change at a time. The
// callbacks of its tls.Configs may run on any goroutine, and never block.
package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tandem/internal/config"
)

// closeWithin bounds the wait for orders that have been told to stop.
const closeWithin = 2 * time.Second

// Client is a backend, seen as the user of its certificate files.
type Client interface {
	Trust(roots *x509.CertPool)
	Present(own *tls.Certificate)
}

// Keeper holds what outlives a reload: the listeners' ticket keys, and the ACME certificates.
type Keeper struct {
	current atomic.Pointer[holdings]

	stopWatching context.CancelFunc
	watching     sync.WaitGroup
	ordering     sync.WaitGroup
	orderSlots   chan struct{}
}

// holdings are the certificates of one configuration. The maps and lists never change.
type holdings struct {
	listeners map[string]*listener
	pairs     []*heldPair
	// managed is by the name of the listener.
	managed map[string][]*managed
}

// heldPair is what a certificate's files held when they were last fit to be used.
type heldPair struct {
	// Exactly one of listener and backend is a name.
	listener, backend string
	current           atomic.Pointer[tls.Certificate]
}

// NewKeeper returns a Keeper that holds nothing.
func NewKeeper() *Keeper {
	k := &Keeper{stopWatching: func() {}, orderSlots: make(chan struct{}, maxOrders)}
	k.current.Store(new(holdings))
	return k
}

// Pause stops following the files, so that no Client is told of an old configuration's any more.
func (k *Keeper) Pause() {
	k.stopWatching()
	k.watching.Wait()
}

// Apply takes up the certificates of cfg, follows their files, and orders those that are missing.
// The listeners are bound already, to addresses. backend finds a Client by name.
func (k *Keeper) Apply(cfg *config.Config, addresses []netip.AddrPort, backend func(name string) Client) {
	k.Pause()
	old, next := k.current.Load(), &holdings{listeners: map[string]*listener{}, managed: map[string][]*managed{}}
	var files []*watched
	for i, settings := range cfg.Listeners {
		if settings.TLS != nil {
			l := old.listeners[settings.Name]
			if l == nil {
				l = new(listener)
			}
			next.listeners[settings.Name] = l
			next.managed[settings.Name] = k.manage(cfg, addresses, i, old.managed[settings.Name])
			files = append(files, next.addListener(l, settings)...)
		}
	}
	for _, settings := range cfg.Backends {
		if settings.TLS != nil {
			files = append(files, next.addBackend(backend(settings.Name), settings)...)
		}
	}
	k.current.Store(next)
	old.stopOrders(next)
	if len(files) > 0 {
		ctx, stop := context.WithCancel(context.Background())
		k.stopWatching = stop
		k.watching.Go(func() { watch(ctx, files) })
	}
}

func (h *holdings) addListener(l *listener, settings *config.Listener) (files []*watched) {
	owner, cfg := "listener "+settings.Name, settings.TLS
	o := offer{settings: cfg, managed: h.managed[settings.Name], pairs: make([]*tls.Certificate, len(cfg.Certificates))}
	for i, pair := range cfg.Certificates {
		o.pairs[i] = pair.Loaded
		files = append(files, h.addPair(&heldPair{listener: settings.Name}, owner, pair, func(c *tls.Certificate) {
			o.pairs[i] = c
			l.set(o)
		}))
	}
	if cfg.Clients != nil {
		o.clients = cfg.Clients.Loaded
		files = append(files, watchAuthorities(owner, cfg.Clients, func(pool *x509.CertPool) {
			o.clients = pool
			l.set(o)
		}))
	}
	l.set(o)
	return files
}

func (h *holdings) addBackend(client Client, settings *config.Backend) (files []*watched) {
	owner, cfg := "backend "+settings.Name, settings.TLS
	if cfg.Pair != nil {
		files = append(files, h.addPair(&heldPair{backend: settings.Name}, owner, cfg.Pair, client.Present))
	}
	if cfg.Roots != nil {
		files = append(files, watchAuthorities(owner, cfg.Roots, client.Trust))
	}
	return files
}

func (h *holdings) addPair(held *heldPair, owner string, pair *config.KeyPair, use func(*tls.Certificate)) *watched {
	held.current.Store(pair.Loaded)
	h.pairs = append(h.pairs, held)
	return watchPair(owner, pair, func(c *tls.Certificate) {
		held.current.Store(c)
		use(c)
	})
}

// Listener returns the settings of the listener with this name, or nil if it is plain.
func (k *Keeper) Listener(name string) *tls.Config {
	if l := k.current.Load().listeners[name]; l != nil {
		return l.entrance()
	}
	return nil
}

// InUse reports whether the certificate that was loaded for pair is one that serves already.
func (k *Keeper) InUse(pair *config.KeyPair) bool {
	return slices.ContainsFunc(k.current.Load().pairs, func(held *heldPair) bool { return Same(held.current.Load(), pair.Loaded) })
}

// Expiry is when a certificate in use runs out. Exactly one of Listener and Backend is a name.
type Expiry struct {
	Listener, Backend, Name string
	// Unix is 0 for an ACME host that has no certificate yet.
	Unix int64
}

// Expiries lists each name once, with the earliest end of its certificates. Any goroutine may call it.
func (k *Keeper) Expiries() (all []Expiry) {
	at := map[Expiry]int{}
	add := func(e Expiry, c *tls.Certificate) {
		i, listed := at[e]
		if !listed {
			i, at[e] = len(all), len(all)
			all = append(all, e)
		}
		if c != nil && (all[i].Unix == 0 || c.Leaf.NotAfter.Unix() < all[i].Unix) {
			all[i].Unix = c.Leaf.NotAfter.Unix()
		}
	}
	h := k.current.Load()
	for _, held := range h.pairs {
		c := held.current.Load()
		add(Expiry{Listener: held.listener, Backend: held.backend, Name: nameOf(c.Leaf)}, c)
	}
	for name, hosts := range h.managed {
		for _, m := range hosts {
			add(Expiry{Listener: name, Name: m.host}, m.current.Load())
		}
	}
	return all
}

// Close stops the work in the background. It waits for the orders, which hold locks in the storage.
func (k *Keeper) Close() {
	k.Pause()
	k.current.Load().stopOrders(new(holdings))
	ended := make(chan struct{})
	go func() {
		k.ordering.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(closeWithin):
	}
}

// Same reports whether two certificates, either of which may be nil, have the same chain.
func Same(a, b *tls.Certificate) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.EqualFunc(a.Certificate, b.Certificate, bytes.Equal)
}
