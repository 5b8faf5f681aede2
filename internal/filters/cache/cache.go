// Package cache is a shared HTTP cache (RFC 9111).
package cache

import (
	"net/http"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/lasting"
)

// Place is where a filter stands.
type Place struct {
	// State is nil for a chain that only explains.
	State *lasting.State
	// Size bounds the store that all filters share.
	Size config.Size
	// Route is the name that a purge knows the replies by.
	Route string
	// Owner holds every setting that the replies depend on. Filters share replies only if it is the same.
	Owner string
}

type filter struct{}

// New returns the filter, which must be the last of its route. Its store is empty.
func New(*config.Cache, Place) exchange.Filter { return filter{} }

func (filter) Request(x *exchange.Exchange) exchange.Verdict {
	if x.Request.Header.HasToken("Cache-Control", "only-if-cached") {
		return x.Reply(http.StatusGatewayTimeout, nil)
	}
	return exchange.Continue
}

func (filter) Response(x *exchange.Exchange) {
	x.Response.Header.Add("Cache-Status", []byte("tandem; fwd=uri-miss"))
}
