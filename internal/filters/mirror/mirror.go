// Package mirror is the filter that sends copies of requests to a second backend. The first half
// of any request may call it.
package mirror

import (
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"tandem/internal/exchange"
	"tandem/internal/reactor"
)

// warnEvery spaces out the warnings of one route.
const warnEvery = time.Minute

type mirror struct {
	route       *exchange.Route
	percent     float64
	nextWarning atomic.Int64
}

// New returns a filter that copies a share of the requests down route.
func New(route *exchange.Route, percent float64) exchange.Filter {
	return &mirror{route: route, percent: percent}
}

func (m *mirror) Request(x *exchange.Exchange) exchange.Verdict {
	if !x.Request.Upgrade && x.Route().Settings.Mirrors() && rand.Float64()*100 < m.percent {
		x.Copy(m.route, m.ended)
	}
	return exchange.Continue
}

func (*mirror) Response(*exchange.Exchange) {}

func (m *mirror) ended(copied *exchange.Exchange) {
	reason, cause := copied.Reason()
	if reason == exchange.Complete && copied.Response.Status < http.StatusInternalServerError || reason == exchange.Shutdown {
		return
	}
	now, next := reactor.Now(), m.nextWarning.Load()
	if int64(now) >= next && m.nextWarning.CompareAndSwap(next, int64(now+warnEvery)) {
		why := []any{"reason", reason, "error", cause}
		if reason == exchange.Complete {
			why = []any{"status", copied.Response.Status}
		}
		slog.Warn("a mirrored request failed", append([]any{"route", m.route.Name}, why...)...)
	}
}
