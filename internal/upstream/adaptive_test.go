package upstream

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// origin is a simulated upstream, whose requests take their work times a slowdown.
type origin struct {
	work     func(rng *rand.Rand, elapsed time.Duration) time.Duration
	slowdown func(inFlight float64) float64
	// shared applies the slowdown at every moment, as a processor does, not once on arrival.
	shared bool
	// sheds, unless it is 0, is the concurrency above which requests fail at once.
	sheds int
}

type job struct {
	c      *caller
	finish float64
}

type tally struct {
	served, failed, refused int
	// These cover the second half of the run.
	late       int
	lateWaited time.Duration
	lateTook   time.Duration
}

// offer sends an open load at the origin. Clients give up after their patience, unless that is 0.
func (o origin) offer(r *rig, seed uint64, rate float64, span, patience time.Duration) (got tally) {
	if testing.Short() {
		r.t.Skip("-short leaves out the simulations, which run on one goroutine")
	}
	rng := rand.New(rand.NewPCG(seed, 1))
	start, inFlight := r.time, 0
	done := func(c *caller) {
		if inFlight--; c.state != Granted {
			return
		}
		if got.served++; r.time-start > span/2 {
			got.late++
			got.lateWaited += c.started - c.began
			got.lateTook += r.time - c.started
		}
		c.finish(Success)
	}
	var jobs []job
	var progress float64
	var last time.Duration
	var plan int
	var reshare func(add *job)
	reshare = func(add *job) {
		if len(jobs) > 0 {
			progress += float64(r.time-last) / o.slowdown(float64(len(jobs)))
		}
		if last = r.time; add != nil {
			add.finish += progress
			i, _ := slices.BinarySearchFunc(jobs, add.finish, func(j job, f float64) int { return int(math.Copysign(1, j.finish-f)) })
			jobs = slices.Insert(jobs, i, *add)
		}
		for len(jobs) > 0 && jobs[0].finish <= progress+1 {
			c := jobs[0].c
			jobs = jobs[1:]
			r.after(0, func() { done(c) })
		}
		if plan++; len(jobs) > 0 {
			mine := plan
			r.after(time.Duration((jobs[0].finish-progress)*o.slowdown(float64(len(jobs))))+1, func() {
				if plan == mine {
					reshare(nil)
				}
			})
		}
	}
	serve := func(c *caller) {
		switch work := float64(o.work(rng, r.time-start)); {
		case c.state == Refused:
			got.refused++
			c.release()
		case o.sheds > 0 && inFlight >= o.sheds:
			got.failed++
			r.after(ms/5, func() { c.finish(Failure) })
		case o.shared:
			inFlight++
			reshare(&job{c, work})
		default:
			inFlight++
			r.after(time.Duration(work*o.slowdown(float64(inFlight))), func() { done(c) })
		}
	}
	r.every(func() time.Duration { return time.Duration(rng.ExpFloat64() / rate * 1e9) }, span, func() {
		if c := r.call(Demand{}, serve); patience > 0 {
			r.after(patience, c.release)
		}
	})
	r.pass(span)
	return got
}

func steady(d time.Duration) func(*rand.Rand, time.Duration) time.Duration {
	return func(rng *rand.Rand, _ time.Duration) time.Duration {
		return d + time.Duration(rng.Int64N(int64(d/50))) - d/100
	}
}

func exponential(d time.Duration) func(*rand.Rand, time.Duration) time.Duration {
	return func(rng *rand.Rand, _ time.Duration) time.Duration {
		return time.Duration(rng.ExpFloat64() * float64(d))
	}
}

func bimodal(fast, slow time.Duration, share float64) func(*rand.Rand, time.Duration) time.Duration {
	return func(rng *rand.Rand, _ time.Duration) time.Duration {
		if rng.Float64() < share {
			return slow
		}
		return fast
	}
}

func shifting(at, before, after time.Duration) func(*rand.Rand, time.Duration) time.Duration {
	return func(rng *rand.Rand, elapsed time.Duration) time.Duration {
		if elapsed < at {
			return steady(before)(rng, 0)
		}
		return steady(after)(rng, 0)
	}
}

func unaffected(float64) float64 { return 1 }

// Each of these has a best goodput of capacity requests in one unit of work.
func saturating(capacity float64) func(float64) float64 {
	return func(n float64) float64 { return max(1, n/capacity) }
}

func collapsing(capacity float64) func(float64) float64 {
	return func(n float64) float64 { return math.Pow(max(1, n/capacity), 2) }
}

func contending(capacity float64) func(float64) float64 {
	return func(n float64) float64 { return 1 + n*n/(4*capacity*capacity) }
}

const adaptiveKeys = one + `, concurrency: {adaptive: true, queueTimeout: 5s}`

var seeds = []uint64{1, 2}

func TestAdaptiveLimitKeepsNineTenthsOfTheBestGoodputFromTheFirstMoment(t *testing.T) {
	const unit, span = 50 * ms, 30 * time.Second
	for name, c := range map[string]struct {
		origin
		capacity float64
		patience time.Duration
	}{
		"saturating":             {origin{steady(unit), saturating(20), true, 0}, 20, 0},
		"saturating, noisy":      {origin{exponential(unit), saturating(20), true, 0}, 20, 0},
		"collapsing":             {origin{steady(unit), collapsing(20), false, 0}, 20, 0},
		"collapsing, shared":     {origin{steady(unit), collapsing(20), true, 0}, 20, 0},
		"collapsing, small":      {origin{steady(unit), collapsing(4), false, 0}, 4, 0},
		"collapsing, large":      {origin{steady(unit), collapsing(70), false, 0}, 70, 0},
		"collapsing, impatient":  {origin{steady(unit), collapsing(20), false, 0}, 20, time.Second},
		"contending":             {origin{steady(unit), contending(20), false, 0}, 20, 0},
		"contending, noisy":      {origin{exponential(unit), contending(20), true, 0}, 20, 0},
		"shedding its own extra": {origin{steady(unit), unaffected, false, 20}, 20, 0},
	} {
		t.Run(name, func(t *testing.T) {
			for _, seed := range seeds {
				best := c.capacity / unit.Seconds()
				r := newRig(t, adaptiveKeys)
				got := c.offer(r, seed, 3*best, span, c.patience)
				share, took := float64(got.served)/span.Seconds()/best, got.lateTook/time.Duration(max(got.late, 1))
				t.Logf("seed %d: %.1f%% of the best goodput, %s at the upstream, limit %d, %d failed", seed, 100*share, took, r.limit(), got.failed)
				if share < 0.9 || took > 4*unit {
					t.Errorf("seed %d: too little goodput, or too long at the upstream", seed)
				}
			}
		})
	}
}

func TestAdaptiveLimitLeavesAloneAnUpstreamThatLoadDoesNotSlow(t *testing.T) {
	for name, c := range map[string]struct {
		work func(*rand.Rand, time.Duration) time.Duration
		rate float64
		span time.Duration
	}{
		"quick":            {steady(5 * ms), 4000, 5 * time.Second},
		"long":             {steady(2 * time.Second), 300, time.Minute},
		"very long":        {steady(30 * time.Second), 30, 10 * time.Minute},
		"noisy":            {exponential(200 * ms), 1000, 20 * time.Second},
		"long and noisy":   {exponential(2 * time.Second), 300, time.Minute},
		"bimodal":          {bimodal(10*ms, time.Second, 0.1), 1000, 30 * time.Second},
		"rarely very slow": {bimodal(20*ms, 2*time.Second, 0.01), 1000, 30 * time.Second},
		"becoming slower":  {shifting(10*time.Second, 20*ms, 500*ms), 500, 40 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			for _, seed := range seeds {
				r := newRig(t, adaptiveKeys)
				got := origin{work: c.work, slowdown: unaffected}.offer(r, seed, c.rate, c.span, 0)
				share := float64(got.late) / (c.span / 2).Seconds() / c.rate
				t.Logf("seed %d: served %.1f%% in the second half, which waited %s in all and took %s; %d refused; limit %d", seed, 100*share, got.lateWaited, got.lateTook, got.refused, r.limit())
				if share < 0.96 || got.lateWaited > got.lateTook/20 {
					t.Errorf("seed %d: requests were held back", seed)
				}
			}
		})
	}
}

func TestAdaptiveLimitFollowsAChangeInTheUpstream(t *testing.T) {
	const span, change = time.Minute, 15 * time.Second
	for name, c := range map[string]struct {
		before, after time.Duration
		from, to      float64
	}{
		"slower":        {25 * ms, 100 * ms, 16, 16},
		"faster":        {200 * ms, 40 * ms, 16, 16},
		"more capacity": {100 * ms, 100 * ms, 10, 60},
		"less capacity": {100 * ms, 100 * ms, 40, 10},
	} {
		t.Run(name, func(t *testing.T) {
			for _, seed := range seeds {
				r, capacity := newRig(t, adaptiveKeys), c.from
				r.after(change, func() { capacity = c.to })
				o := origin{work: shifting(change, c.before, c.after), slowdown: func(n float64) float64 { return collapsing(capacity)(n) }}
				best := c.to / c.after.Seconds()
				got := o.offer(r, seed, 2*max(best, c.from/c.before.Seconds()), span, 0)
				share := float64(got.late) / (span / 2).Seconds() / best
				t.Logf("seed %d: %.1f%% of the best goodput in the second half, limit %d", seed, 100*share, r.limit())
				if share < 0.9 {
					t.Errorf("seed %d: too little goodput", seed)
				}
			}
		})
	}
}

func TestAdaptiveLimitStaysFromMinToMax(t *testing.T) {
	for _, c := range []struct {
		slowdown func(float64) float64
		want     int
	}{{unaffected, 40}, {collapsing(2), 12}} {
		r := newRig(t, one+`, concurrency: {adaptive: true, min: 12, max: 40}`)
		seen := map[int]int{}
		r.every(fixed(10*ms), 20*time.Second, func() { seen[r.limit()]++ })
		origin{work: steady(10 * ms), slowdown: c.slowdown}.offer(r, 1, 5000, 20*time.Second, 0)
		for limit := range seen {
			if limit < 12 || limit > 40 {
				t.Errorf("the limit was %d", limit)
			}
		}
		if seen[c.want] < 1000 {
			t.Errorf("the limit was not mostly %d: %v", c.want, seen)
		}
	}
}

func TestAdaptiveLimitGrowsPastEndlessStreamsButNotForAHungUpstream(t *testing.T) {
	for replies, wantAll := range map[bool]bool{true: true, false: false} {
		r, granted := newRig(t, one+`, concurrency: {adaptive: true, queueTimeout: 1h}`), 0
		for range 100 {
			r.call(Demand{}, func(c *caller) {
				if granted++; replies {
					c.Report(Success, r.time)
				}
			})
		}
		r.after(ms, r.wakeUp)
		if r.pass(2 * time.Minute); (granted == 100) != wantAll {
			t.Errorf("replies %t: %d granted", replies, granted)
		}
	}
}

func TestEarlierQuickRepliesDoNotSpoilTheAdaptiveLimitsColdStart(t *testing.T) {
	for _, quick := range []int{0, 1, 100} {
		r := newRig(t, one+`, concurrency: {adaptive: true, queueTimeout: 4s}`)
		for range quick {
			c := r.call(Demand{}, nil)
			r.pass(5 * ms)
			c.finish(Success)
		}
		var slow []*caller
		for range 30 {
			slow = append(slow, r.call(Demand{}, nil))
		}
		r.pass(5 * time.Second)
		for _, c := range slow {
			c.expect(Granted)
		}
	}
}
