package breaker

import "time"

const bucketsPerSpan = 10

// window counts the calls that ended lately. It has at most bucketsPerSpan+needed+1 buckets.
type window struct {
	span   time.Duration
	needed int

	buckets         []bucket
	calls, failures int
}

type bucket struct {
	opened, slowest time.Duration
	calls, failures int
}

func (w *window) add(failed bool, took, now time.Duration) {
	for len(w.buckets) > 0 && w.expired(&w.buckets[0], now) {
		w.calls -= w.buckets[0].calls
		w.failures -= w.buckets[0].failures
		w.buckets = w.buckets[1:]
	}
	if n := len(w.buckets); n == 0 || now-w.buckets[n-1].opened >= w.span/bucketsPerSpan {
		w.buckets = append(w.buckets, bucket{opened: now})
	}
	b := &w.buckets[len(w.buckets)-1]
	b.slowest = max(b.slowest, took)
	b.calls++
	w.calls++
	if failed {
		b.failures++
		w.failures++
	}
}

// expired keeps slow calls past the span, for as long as the needed number of them would take one
// after another. Otherwise a few callers who each wait out a long timeout could never be enough.
func (w *window) expired(b *bucket, now time.Duration) bool {
	age := now - b.opened
	return age > w.span && (w.calls-b.calls+1 >= w.needed || age/time.Duration(w.needed) > b.slowest)
}

func (w *window) clear() { w.buckets, w.calls, w.failures = nil, 0, 0 }
