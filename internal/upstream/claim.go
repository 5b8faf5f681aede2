package upstream

import (
	"slices"
	"time"

	"tandem/internal/exchange"
)

// Demand is what an attempt asks of a backend.
type Demand struct {
	// Waker is woken when a Waiting claim has reason to Poll.
	Waker exchange.Waker
	// HashKey chooses the endpoint under hash balancing, and Tenant is the key of the fair queue.
	// Neither is kept.
	HashKey, Tenant []byte
	// Priority orders the queue: higher leaves first.
	Priority int
	// Avoid is chosen only if there is no other endpoint.
	Avoid *Endpoint
	// NoWait has the claim refused where it would wait.
	NoWait bool
}

// State is how a claim stands.
type State uint8

// The states. The zero State is that of a claim that is not in use.
const (
	Granted State = iota + 1
	Waiting
	Refused
)

// Outcome is what an attempt says about its endpoint.
type Outcome uint8

// Failure is the upstream's fault: a 5xx, a timeout or a broken connection. Any other reply is a Success.
const (
	Success Outcome = iota
	Failure
)

// Claim is one attempt's place at a backend. The zero value is ready, and so is one that has been
// released. One goroutine uses it at a time.
type Claim struct {
	backend  *Backend
	endpoint *Endpoint
	demand   Demand
	tried    []*Endpoint
	state    State
	reason   exchange.Reason
}

// Acquire asks for a place and an endpoint. Release must follow, whatever the result.
func (c *Claim) Acquire(b *Backend, d Demand, now time.Duration) State {
	d.HashKey, d.Tenant = nil, nil
	*c = Claim{backend: b, demand: d, state: Waiting}
	return c.Poll(now)
}

// Poll returns how the claim stands. A Waiting claim needs it after each wake, and at its Deadline.
func (c *Claim) Poll(time.Duration) State {
	if c.state != Waiting {
		return c.state
	}
	b := c.backend
	if len(b.view.Load().endpoints) == 0 && !c.demand.NoWait {
		b.mu.Lock()
		defer b.mu.Unlock()
		if v := b.view.Load(); len(v.endpoints) == 0 && v.pending {
			if b.waiters == nil {
				b.waiters = map[*Claim]exchange.Waker{}
			}
			b.waiters[c] = c.demand.Waker
			return Waiting
		}
	}
	return c.pick(exchange.DNSError)
}

func (c *Claim) pick(otherwise exchange.Reason) State {
	v := c.backend.view.Load()
	c.state, c.reason = Refused, otherwise
	if len(v.endpoints) == 0 {
		return Refused
	}
	first := v.wheel.at(c.backend.turn.Add(1) - 1)
	for i := range v.endpoints {
		if e := v.endpoints[(first+i)%len(v.endpoints)]; !slices.Contains(c.tried, e) {
			if c.endpoint, c.state = e, Granted; e != c.demand.Avoid {
				break
			}
		}
	}
	return c.state
}

// Deadline returns when a Waiting claim must be polled even if nothing wakes it, or 0 for never.
func (c *Claim) Deadline() time.Duration { return 0 }

// Refusal says why the claim was Refused. retryAfter is 0 unless the reason's status is 503, and
// cause may be nil. After a Failover that found no other endpoint, the reason is ConnectFailed.
func (c *Claim) Refusal() (reason exchange.Reason, retryAfter time.Duration, cause error) {
	return c.reason, 0, c.backend.view.Load().err
}

// Endpoint returns where a Granted claim goes.
func (c *Claim) Endpoint() *Endpoint { return c.endpoint }

// Failover blames the endpoint of a Granted claim, which could not be reached or broke before it
// replied, and moves to one that the claim has not tried. A pooled connection that turned out to be
// closed is not the endpoint's fault, and no reason to call it.
func (c *Claim) Failover(time.Duration) State {
	c.tried = append(c.tried, c.endpoint)
	return c.pick(exchange.ConnectFailed)
}

// Report gives the outcome, when the reply's head has come or the attempt has failed.
func (c *Claim) Report(Outcome, time.Duration) {}

// Release ends the claim, in any state. Without a Report, the attempt was nobody's fault.
func (c *Claim) Release(time.Duration) {
	if c.state == Waiting {
		c.backend.mu.Lock()
		delete(c.backend.waiters, c)
		c.backend.mu.Unlock()
	}
	*c = Claim{}
}
