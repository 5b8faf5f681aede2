// Package mirror is the filter that sends copies of requests to a second backend. The first half
// of any request may call it.
package mirror

import (
	"math/rand/v2"
	"sync/atomic"

	"tandem/internal/exchange"
)

// maxUnderWay bounds the descriptors and memory that a slow mirror can take from real requests.
const maxUnderWay = 1024

type mirror struct {
	route    *exchange.Route
	percent  float64
	underWay atomic.Int32
}

// New returns a filter that copies a share of the requests down route.
func New(route *exchange.Route, percent float64) exchange.Filter {
	return &mirror{route: route, percent: percent}
}

func (m *mirror) Request(x *exchange.Exchange) exchange.Verdict {
	if x.Request.Upgrade || rand.Float64()*100 >= m.percent {
		return exchange.Continue
	}
	if m.underWay.Add(1) > maxUnderWay {
		m.ended(nil)
	} else {
		x.Copy(m.route, m.ended)
	}
	return exchange.Continue
}

func (m *mirror) ended(*exchange.Exchange) { m.underWay.Add(-1) }

func (*mirror) Response(*exchange.Exchange) {}
