package upstream

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// A latency's bucket is its microseconds cut to stepBits+1 significant bits, which is within 7%.
	stepBits = 4
	buckets  = (32 - stepBits + 1) << stepBits

	percentileHalfLife = 5 * time.Second
	percentileStale    = 100 * time.Millisecond
	minObservations    = 20
)

// Percentile follows one percentile of the recent latencies.
type Percentile struct {
	q      float64
	needed uint64
	counts [buckets]atomic.Uint32

	value, computed, halved atomic.Int64
}

// NewPercentile follows the quantile q, which is above 0 and below 1: 0.95 for p95.
func NewPercentile(q float64) *Percentile {
	return &Percentile{q: q, needed: max(minObservations, uint64(math.Round(1/(1-q))))}
}

// Observe counts one latency.
func (p *Percentile) Observe(latency, now time.Duration) {
	if last := p.halved.Load(); now-time.Duration(last) >= percentileHalfLife && p.halved.CompareAndSwap(last, int64(now)) {
		p.forget(int((now - time.Duration(last)) / percentileHalfLife))
	}
	p.counts[bucketOf(latency)].Add(1)
}

// forget halves the counts some times, but leaves a quiet route enough to have a percentile.
func (p *Percentile) forget(times int) {
	total := p.total()
	times = min(times, bits.Len64(total/(4*p.needed))-1)
	if times <= 0 {
		return
	}
	// Remainders carry into the next bucket, or a thin tail would be rounded away.
	var carry uint64
	for i := range p.counts {
		count := p.counts[i].Load()
		carry += uint64(count)
		kept := carry >> times
		carry -= kept << times
		p.counts[i].Add(uint32(kept) - count)
	}
}

// Value returns the percentile, rounded up, or false while there are too few latencies to tell.
func (p *Percentile) Value(now time.Duration) (time.Duration, bool) {
	value, last := p.value.Load(), p.computed.Load()
	if value == 0 || now-time.Duration(last) >= percentileStale && p.computed.CompareAndSwap(last, int64(now)) {
		value = int64(p.compute())
		p.value.Store(value)
	}
	return time.Duration(value), value != 0
}

func (p *Percentile) total() (total uint64) {
	for i := range p.counts {
		total += uint64(p.counts[i].Load())
	}
	return total
}

func (p *Percentile) compute() time.Duration {
	total := p.total()
	if total < p.needed {
		return 0
	}
	rank := uint64(math.Ceil(p.q * float64(total)))
	var seen uint64
	last := 0
	for i := 0; i < buckets && seen < rank; i++ {
		if count := p.counts[i].Load(); count > 0 {
			seen, last = seen+uint64(count), i
		}
	}
	return bucketEnd(last)
}

func bucketOf(latency time.Duration) int {
	micros := uint32(min(max(latency.Microseconds(), 0), math.MaxUint32))
	shift := max(bits.Len32(micros)-stepBits-1, 0)
	return shift<<stepBits + int(micros>>shift)
}

func bucketEnd(bucket int) time.Duration {
	shift := max(bucket>>stepBits-1, 0)
	return time.Duration(bucket-shift<<stepBits+1) << shift * time.Microsecond
}
