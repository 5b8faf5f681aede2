// Package auth is what the kinds of credential share: where a request carries one, the consumers,
// and the filter that admits or refuses a caller by what the kinds find. It runs in the first half.
package auth

import (
	"errors"
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/exchange"
)

var errGroup = errors.New("the caller is in none of auth.groups")

// Outcome is what came of looking for one kind of credential. When no kind proves anything, the
// greatest outcome decides the refusal.
type Outcome uint8

// The outcomes.
const (
	Absent Outcome = iota
	Invalid
	// Insufficient is for a genuine credential that lacks what the route asks of it.
	Insufficient
	// Unavailable is for a credential that cannot be judged now.
	Unavailable
	Proven
)

// Finding is an outcome, or the promise of one.
type Finding struct {
	Outcome  Outcome
	Identity *exchange.Identity
	// Cause goes to the log, so it holds nothing of the credential.
	Cause error
	// Later, if set, stands for all the rest. It returns at once, and has report called one time,
	// from any goroutine. It must not refer to the exchange.
	Later func(report func(Finding))
}

// Kind is one kind of credential.
type Kind interface {
	// Identify neither blocks nor does heavy work.
	Identify(x *exchange.Exchange) Finding
	// Scheme names the kind in a challenge.
	Scheme() string
}

// The schemes whose challenges say more than a realm.
const (
	Basic  = "Basic"
	Bearer = "Bearer"
)

type gate struct {
	kinds    []Kind
	groups   []string
	required bool
	realm    string
}

// New returns the filter that admits a caller whom any one of kinds can identify.
func New(cfg *config.Auth, realm string, kinds []Kind) exchange.Filter {
	g := &gate{kinds: kinds, required: cfg.Required, realm: strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(realm)}
	for _, group := range cfg.Groups {
		g.groups = append(g.groups, group.Value)
	}
	return g
}

func (g *gate) Request(x *exchange.Exchange) exchange.Verdict { return g.try(x, g.kinds, Finding{}) }

func (*gate) Response(*exchange.Exchange) {}

// try asks each of kinds in turn. best is what those before them have found.
func (g *gate) try(x *exchange.Exchange, kinds []Kind, best Finding) exchange.Verdict {
	for ; len(kinds) > 0 && best.Outcome != Proven; kinds = kinds[1:] {
		found := kinds[0].Identify(x)
		if found.Later != nil {
			return g.await(x, found.Later, kinds[1:], best)
		}
		best = g.better(best, found)
	}
	switch {
	case best.Outcome == Proven:
		x.Identity = best.Identity
	case best.Outcome == Unavailable:
		return x.Refuse(exchange.AuthUnavailable, best.Cause)
	case best.Outcome == Insufficient:
		x.Identity = best.Identity
		return g.refuse(x, exchange.Forbidden, best)
	case g.required:
		return g.refuse(x, exchange.Unauthenticated, best)
	}
	return exchange.Continue
}

func (g *gate) await(x *exchange.Exchange, later func(func(Finding)), rest []Kind, best Finding) exchange.Verdict {
	var found Finding
	done := x.Await(func() exchange.Verdict { return g.try(x, rest, g.better(best, found)) })
	later(func(f Finding) {
		found = f
		done()
	})
	return exchange.Suspended
}

func (g *gate) better(best, found Finding) Finding {
	if found.Outcome == Proven && !g.admits(found.Identity) {
		found.Outcome, found.Cause = Insufficient, errGroup
	}
	if found.Outcome > best.Outcome {
		return found
	}
	return best
}

func (g *gate) admits(who *exchange.Identity) bool {
	for _, group := range g.groups {
		if slices.Contains(who.Groups, group) {
			return true
		}
	}
	return len(g.groups) == 0
}

// refuse gives a 401 one challenge for each scheme (RFC 9110, section 11.6.1).
func (g *gate) refuse(x *exchange.Exchange, reason exchange.Reason, found Finding) exchange.Verdict {
	x.Refuse(reason, found.Cause)
	for i, kind := range g.kinds {
		scheme := kind.Scheme()
		if slices.ContainsFunc(g.kinds[:i], func(earlier Kind) bool { return earlier.Scheme() == scheme }) {
			continue
		}
		challenge := scheme + ` realm="` + g.realm + `"`
		switch {
		case scheme == Bearer && found.Outcome == Insufficient: // RFC 6750, section 3.1
			challenge += `, error="insufficient_scope"`
		case found.Outcome == Insufficient:
			continue
		case scheme == Bearer && found.Outcome == Invalid:
			challenge += `, error="invalid_token"`
		case scheme == Basic: // RFC 7617, section 2.1
			challenge += `, charset="UTF-8"`
		}
		x.Response.Header.Add("WWW-Authenticate", []byte(challenge))
	}
	return exchange.Replied
}
