// Package certs keeps the gateway's certificates current: it chooses one for each handshake,
// follows their files, and obtains others by ACME. The wiring calls it, one change at a time. The
// callbacks of its tls.Configs may run on any goroutine, and never block.
package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"sync"
	"sync/atomic"

	"tandem/internal/config"
)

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
}

// holdings are the certificates of one configuration. The maps and lists never change.
type holdings struct {
	listeners map[string]*listener
	pairs     []*heldPair
}

// heldPair is what a certificate's files held when they were last fit to be used.
type heldPair struct {
	// Exactly one of listener and backend is a name.
	listener, backend string
	current           atomic.Pointer[tls.Certificate]
}

// NewKeeper returns a Keeper that holds nothing.
func NewKeeper() *Keeper {
	k := &Keeper{stopWatching: func() {}}
	k.current.Store(new(holdings))
	return k
}

// Pause stops following the files, so that no Client is told of an old configuration's any more.
func (k *Keeper) Pause() {
	k.stopWatching()
	k.watching.Wait()
}

// Apply takes up the certificates of cfg, and follows their files. backend finds a Client by name.
func (k *Keeper) Apply(cfg *config.Config, backend func(name string) Client) {
	k.Pause()
	old, next := k.current.Load(), &holdings{listeners: map[string]*listener{}}
	var files []*watched
	for _, settings := range cfg.Listeners {
		if settings.TLS != nil {
			l := old.listeners[settings.Name]
			if l == nil {
				l = newListener()
			}
			next.listeners[settings.Name] = l
			files = append(files, next.addListener(l, settings)...)
		}
	}
	for _, settings := range cfg.Backends {
		if settings.TLS != nil {
			files = append(files, next.addBackend(backend(settings.Name), settings)...)
		}
	}
	k.current.Store(next)
	if len(files) > 0 {
		ctx, stop := context.WithCancel(context.Background())
		k.stopWatching = stop
		k.watching.Go(func() { watch(ctx, files) })
	}
}

func (h *holdings) addListener(l *listener, settings *config.Listener) (files []*watched) {
	owner, cfg := "listener "+settings.Name, settings.TLS
	o := offer{settings: cfg, pairs: make([]*tls.Certificate, len(cfg.Certificates))}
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

// Close stops the work in the background.
func (k *Keeper) Close() { k.Pause() }

// Same reports whether two certificates, either of which may be nil, have the same chain.
func Same(a, b *tls.Certificate) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.EqualFunc(a.Certificate, b.Certificate, bytes.Equal)
}
