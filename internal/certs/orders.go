package certs

import (
	"context"
	"crypto/x509"
	"net/netip"
	"slices"

	"tandem/internal/config"
)

// manage returns the ACME hosts of cfg's listener i, of which before had some already. One whose
// terms are the same goes on undisturbed, even in the middle of an order.
func (k *Keeper) manage(cfg *config.Config, addresses []netip.AddrPort, i int, before []*managed) (hosts []*managed) {
	acme := cfg.Listeners[i].TLS.ACME
	if acme == nil {
		return nil
	}
	t := terms{directory: acme.Directory, email: acme.Email, folder: acme.Folder(), secure: addresses[i]}
	if plain := slices.IndexFunc(cfg.Listeners, func(l *config.Listener) bool { return l.TLS == nil }); plain >= 0 {
		t.plainPort = addresses[plain].Port()
	}
	var roots *x509.CertPool
	if acme.Roots != nil {
		roots = acme.Roots.Loaded
	}
	known := byHost(before)
	for n, host := range acme.Hosts {
		if slices.Index(acme.Hosts, host) < n {
			continue
		}
		t.host = host
		m := known[host]
		if m == nil || m.terms != t || !m.roots.Equal(roots) {
			m = k.begin(newManaged(t, roots), m)
		}
		hosts = append(hosts, m)
	}
	return hosts
}

// begin starts m, which serves the certificate of its forerunner, if any, until it has its own.
func (k *Keeper) begin(m, forerunner *managed) *managed {
	if forerunner != nil {
		m.current.CompareAndSwap(nil, forerunner.current.Load())
	}
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	k.ordering.Go(func() { m.run(ctx, k.orderSlots) })
	return m
}

func byHost(hosts []*managed) map[string]*managed {
	index := make(map[string]*managed, len(hosts))
	for _, m := range hosts {
		index[m.host] = m
	}
	return index
}

// stopOrders stops the hosts of h that kept does not have.
func (h *holdings) stopOrders(kept *holdings) {
	for name, hosts := range h.managed {
		stays := byHost(kept.managed[name])
		for _, m := range hosts {
			if stays[m.host] != m {
				m.stop()
			}
		}
	}
}
