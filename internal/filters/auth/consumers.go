package auth

import (
	"crypto/sha256"

	"tandem/internal/config"
	"tandem/internal/exchange"
)

// Consumers finds the callers that the configuration names. It never changes.
type Consumers struct {
	byName map[string]*exchange.Identity
	byKey  map[[sha256.Size]byte]*exchange.Identity
}

// NewConsumers indexes list. With redact, the vars that may be secret are hidden.
func NewConsumers(list []*config.Consumer, redact bool) *Consumers {
	c := &Consumers{byName: map[string]*exchange.Identity{}, byKey: map[[sha256.Size]byte]*exchange.Identity{}}
	for _, consumer := range list {
		who := &exchange.Identity{Name: consumer.Name, Groups: consumer.Groups, Vars: map[string]string{}}
		for _, v := range consumer.Vars {
			who.Vars[v.Name.Value] = v.Value.Value
			if redact && v.Value.Value != "" {
				who.Vars[v.Name.Value] = v.Shown()
			}
		}
		c.byName[consumer.Name] = who
		for _, key := range consumer.Keys {
			if key.Value != "" {
				c.byKey[sha256.Sum256([]byte(key.Value))] = who
			}
		}
	}
	return c
}

// Owner returns the consumer that has key, or nil. Only digests are compared, so the time that it
// takes says nothing of how near a guess was.
func (c *Consumers) Owner(key []byte) *exchange.Identity { return c.byKey[sha256.Sum256(key)] }

// Named returns the consumer of that name, or else a caller with nothing but the name.
func (c *Consumers) Named(name string) *exchange.Identity {
	if who := c.byName[name]; who != nil {
		return who
	}
	return &exchange.Identity{Name: name}
}
