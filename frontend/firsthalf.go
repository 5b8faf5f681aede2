package frontend

import (
	"errors"

	"tandem/internal/exchange"
)

var errShed = errors.New("no handler was free; see engine.handlers, engine.queue and engine.queueTimeout")

// firstHalf is an exchange seen as a task of the handler pool, so that queueing it allocates nothing.
type firstHalf exchange.Exchange

// Run routes the request, runs its filters and starts its action. It waits for nothing.
func (h *firstHalf) Run() { (*exchange.Exchange)(h).Dispatch() }

// Shed answers a request that the pool has no room or no time for.
func (h *firstHalf) Shed() { (*exchange.Exchange)(h).Fail(exchange.Overloaded, errShed) }

// Crash answers a request whose router or filter panicked.
func (h *firstHalf) Crash(cause error) { (*exchange.Exchange)(h).Fail(exchange.InternalError, cause) }
