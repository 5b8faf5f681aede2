// Package discovery follows a DNS name in the background. Any goroutine may call it, and nothing
// in its API blocks.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tandem/internal/offload"
)

const (
	// LookupTimeout bounds one refresh of a name. It leaves the system's resolver, which waits 5s
	// for each server, the time to ask a second one.
	LookupTimeout = 12 * time.Second
	// maxRecords bounds the addresses of one name, and the targets of one SRV name.
	maxRecords = 4096

	firstRetry    = 100 * time.Millisecond
	lastRetry     = 2 * time.Second
	targetsAtOnce = 8
)

var lookups = offload.Workers{Size: 64}

// Query is a name to follow.
type Query struct {
	Name string
	// SRV asks for SRV records. Otherwise Name has A or AAAA records, and Port goes with them.
	SRV  bool
	Port uint16
	// Server is the host:port of the DNS server, or empty for the system's.
	Server  string
	Refresh time.Duration
}

// Target is one host that a name stands for.
type Target struct {
	Host string
	Port uint16
	// Priority and Weight are those of an SRV record (RFC 2782), and otherwise 0.
	Priority, Weight uint16
	// Addresses is sorted and never empty.
	Addresses []netip.Addr
}

// Follow looks the name up until ctx ends, and calls tell after each lookup, one call at a time.
// After a failure tell gets the error, with the last good answer if there has been one.
func Follow(ctx context.Context, q Query, tell func([]Target, error)) {
	f := follower{Query: q, resolver: resolverAt(q.Server)}
	retry := firstRetry
	lookups.Repeat(ctx, func() time.Duration {
		err := f.refresh(ctx)
		if ctx.Err() == nil {
			tell(f.known, err)
		}
		pause := q.Refresh
		if err != nil {
			pause, retry = min(pause, retry), min(2*retry, lastRetry)
		} else {
			retry = firstRetry
		}
		// Names that were loaded together drift apart.
		return pause - rand.N(pause/10+1)
	})
}

func resolverAt(server string) *net.Resolver {
	if server == "" {
		return net.DefaultResolver
	}
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		var dialer net.Dialer
		return dialer.DialContext(ctx, network, server)
	}}
}

type follower struct {
	Query
	resolver *net.Resolver
	known    []Target
}

func (f *follower) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, LookupTimeout)
	defer cancel()
	targets, err := f.targets(ctx)
	if err != nil {
		return f.explain(err)
	}
	before := make(map[string][]netip.Addr, len(f.known))
	for _, t := range f.known {
		before[t.Host] = t.Addresses
	}
	var group errgroup.Group
	group.SetLimit(targetsAtOnce)
	for i := range targets {
		t := &targets[i]
		group.Go(func() (err error) {
			t.Addresses, err = f.addresses(ctx, t.Host, before[t.Host])
			return err
		})
	}
	err = group.Wait()
	if targets = slices.DeleteFunc(targets, func(t Target) bool { return len(t.Addresses) == 0 }); len(targets) > 0 {
		f.known = targets
	}
	return f.explain(err)
}

// explain names the server that was really asked: net names the system's, whatever Dial did.
func (f *follower) explain(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && f.Server != "" {
		corrected := *dns
		corrected.Server = f.Server
		return &corrected
	}
	return err
}

func (f *follower) targets(ctx context.Context) ([]Target, error) {
	if !f.SRV {
		return []Target{{Host: f.Name, Port: f.Port}}, nil
	}
	// An error that comes with records means that malformed ones were left out.
	_, records, err := f.resolver.LookupSRV(ctx, "", "", f.Name)
	var targets []Target
	for _, r := range records {
		// A target of "." says that there is no such service (RFC 2782).
		if r.Target != "." && r.Port != 0 {
			targets = append(targets, Target{Host: strings.ToLower(r.Target), Port: r.Port, Priority: r.Priority, Weight: r.Weight})
		}
	}
	if len(targets) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("lookup %s: no SRV record has a target and a port", f.Name))
	}
	slices.SortFunc(targets, func(a, b Target) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port), cmp.Compare(a.Weight, b.Weight))
	})
	return targets[:min(len(targets), maxRecords)], nil
}

// addresses resolves a host. Whatever it cannot find out stays as it was before.
func (f *follower) addresses(ctx context.Context, host string, before []netip.Addr) ([]netip.Addr, error) {
	found, err := f.resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return before, err
	}
	for i := range found {
		found[i] = found[i].Unmap()
	}
	// net hides the failure of one family's query when the other succeeds. So a family that has
	// vanished is asked for again, alone.
	for network, inFamily := range map[string]func(netip.Addr) bool{"ip4": netip.Addr.Is4, "ip6": netip.Addr.Is6} {
		if !slices.ContainsFunc(before, inFamily) || slices.ContainsFunc(found, inFamily) {
			continue
		}
		again, err := f.resolver.LookupNetIP(ctx, network, host)
		if dns, ok := errors.AsType[*net.DNSError](err); ok && !dns.IsNotFound {
			again = before
		}
		for _, address := range again {
			if address = address.Unmap(); inFamily(address) {
				found = append(found, address)
			}
		}
	}
	slices.SortFunc(found, netip.Addr.Compare)
	found = slices.Compact(found)
	return found[:min(len(found), maxRecords)], nil
}
