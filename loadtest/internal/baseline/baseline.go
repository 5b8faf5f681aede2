// Package baseline holds the four thread models that the extended one is compared with, each as a small
// proxy whose handlers block on the upstream. A goroutine from a bounded set stands for a thread.
// Any goroutine may call Start and Close.
package baseline

import (
	"fmt"
	"strings"
)

// The models, in the order in which they arose.
const (
	Classic       = "classic"        // a thread for each connection
	SingleReactor = "single-reactor" // one loop, and a fresh thread for each request
	PooledReactor = "pooled-reactor" // one loop and a pool
	MultiReactor  = "multi-reactor"  // a loop that accepts, loops that read and write, and a pool
)

// Models lists the names that Start accepts.
func Models() []string { return []string{Classic, SingleReactor, PooledReactor, MultiReactor} }

const subReactors = 2

// Config describes a proxy.
type Config struct {
	Model    string
	Listen   string
	Upstream string // host:port
	Threads  int
}

// Proxy is a running model.
type Proxy interface {
	// Address is the host and port being served.
	Address() string
	// Close drops the listener and the clients. A handler ends when its upstream call does.
	Close()
}

// Start serves until Close.
func Start(config Config) (Proxy, error) {
	to := newUpstream(config.Upstream, config.Threads)
	switch config.Model {
	case Classic:
		return startClassic(config, to)
	case SingleReactor:
		return startReactors(config, to, 0, freshThreads)
	case PooledReactor:
		return startReactors(config, to, 0, pooledThreads)
	case MultiReactor:
		return startReactors(config, to, subReactors, pooledThreads)
	}
	return nil, fmt.Errorf("there is no model %q; choose from %s", config.Model, strings.Join(Models(), ", "))
}
