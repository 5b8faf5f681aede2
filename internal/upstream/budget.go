package upstream

import (
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	budgetHalfLife = 10 * time.Second
	// A quiet route may spend as if it had seen quietRequests, up to maxFloor.
	quietRequests = 100
	maxFloor      = 10
)

// Budget keeps extra attempts, retries or hedges, within a ratio of the recent requests.
type Budget struct {
	ratio, floor float64
	ledger       atomic.Uint64
}

// NewBudget returns a budget of ratio extra attempts for each request.
func NewBudget(ratio float64) *Budget {
	return &Budget{ratio: ratio, floor: min(maxFloor, math.Ceil(ratio*quietRequests))}
}

// Deposit counts one request.
func (b *Budget) Deposit(now time.Duration) {
	for {
		old := b.ledger.Load()
		l := ledgerAt(old, now)
		l.requests = min(l.requests+1, maxCount)
		if b.ledger.CompareAndSwap(old, l.pack()) {
			return
		}
	}
}

// Withdraw reports whether one more extra attempt is within the budget, and if so counts it.
func (b *Budget) Withdraw(now time.Duration) bool {
	for {
		old := b.ledger.Load()
		l := ledgerAt(old, now)
		// The floor is no bonus: what was spent under it counts against the ratio too.
		if l.spent++; l.spent > maxCount || float64(l.spent) > max(b.floor, b.ratio*float64(l.requests)) {
			return false
		}
		if b.ledger.CompareAndSwap(old, l.pack()) {
			return true
		}
	}
}

// ledger is a budget's state, which fits one word so that it changes without a lock.
type ledger struct {
	period          uint16
	requests, spent uint32
}

const (
	countBits = 24
	maxCount  = 1<<countBits - 1
)

func (l ledger) pack() uint64 {
	return uint64(l.period)<<(2*countBits) | uint64(l.requests)<<countBits | uint64(l.spent)
}

func ledgerAt(word uint64, now time.Duration) ledger {
	l := ledger{uint16(word >> (2 * countBits)), uint32(word >> countBits & maxCount), uint32(word & maxCount)}
	period := uint16(now / budgetHalfLife)
	// Another loop's clock may be a moment ahead, and so one period.
	if passed := period - l.period; passed != 0 && passed != math.MaxUint16 {
		if l.requests >= quietRequests {
			l.spent++ // rounds up, so that halving gives a busy route nothing
		}
		l = ledger{period, l.requests >> passed, l.spent >> passed}
	}
	return l
}

// Backoff returns the pause before a retry; the first retry is attempt 1. The pause is random,
// between half and all of a ceiling that starts at base and doubles up to limit.
func Backoff(base, limit time.Duration, attempt int) time.Duration {
	ceiling := limit
	if doublings := max(attempt-1, 0); base <= limit>>doublings {
		ceiling = base << doublings
	}
	if ceiling <= 0 {
		return 0
	}
	return ceiling - rand.N(ceiling/2+1)
}
