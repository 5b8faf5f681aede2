// Package apikey identifies consumers by their keys. It runs in the first half.
package apikey

import (
	"errors"

	"tandem/internal/exchange"
	"tandem/internal/filters/auth"
)

var errUnknown = errors.New("no consumer has this API key")

type kind struct {
	carrier   *auth.Carrier
	consumers *auth.Consumers
}

// New returns the kind of credential.
func New(carrier *auth.Carrier, consumers *auth.Consumers) auth.Kind {
	return &kind{carrier, consumers}
}

func (k *kind) Identify(x *exchange.Exchange) auth.Finding {
	var scratch [256]byte
	key, err := k.carrier.Find(scratch[:0], &x.Request)
	if err != nil {
		return auth.Finding{Outcome: auth.Invalid, Cause: err}
	}
	if len(key) == 0 {
		return auth.Finding{}
	}
	if who := k.consumers.Owner(key); who != nil {
		return auth.Finding{Outcome: auth.Proven, Identity: who}
	}
	return auth.Finding{Outcome: auth.Invalid, Cause: errUnknown}
}

// Scheme makes one up where none is registered, since a 401 must have a challenge.
func (k *kind) Scheme() string {
	if k.carrier.InAuthorization() {
		return auth.Bearer
	}
	return "ApiKey"
}
