package upstream

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"
)

func TestABudgetAllowsItsRatioAndNoMore(t *testing.T) {
	for _, c := range []struct {
		requests int
		gap      time.Duration
	}{{100, ms}, {1000, 0}, {100000, ms}, {20000, 50 * ms}} {
		b, extra := NewBudget(0.1), 0
		for i := range c.requests {
			now := 9*time.Second + time.Duration(i)*c.gap
			if b.Deposit(now); b.Withdraw(now) {
				extra++
			}
		}
		if extra > c.requests/10 || extra < c.requests*9/100 {
			t.Errorf("%d requests %s apart: %d extra", c.requests, c.gap, extra)
		}
	}
}

func TestAQuietRouteHasAFloorAndOldRequestsBuyNothing(t *testing.T) {
	b := NewBudget(0.2)
	for range 100000 {
		b.Deposit(time.Second)
	}
	for hour := range 3 {
		extra := 0
		for b.Withdraw(time.Duration(hour+1) * time.Hour) {
			extra++
		}
		if extra != maxFloor {
			t.Errorf("%d extra attempts", extra)
		}
	}
}

func TestABudgetIsExactBetweenLoopsWhoseClocksDiffer(t *testing.T) {
	b := NewBudget(0.25)
	b.Deposit(budgetHalfLife)
	var extra atomic.Int32
	together(8, func(i int) {
		for range 1000 {
			b.Deposit(budgetHalfLife - time.Duration(i%2))
		}
	})
	together(8, func(i int) {
		for b.Withdraw(budgetHalfLife - time.Duration(i%2)) {
			extra.Add(1)
		}
	})
	near(t, "extra attempts", int(extra.Load()), 2000, 0)
}

func TestBackoffDoublesUpToItsLimitWithJitter(t *testing.T) {
	for attempt, ceiling := range map[int]time.Duration{1: 25 * ms, 2: 50 * ms, 6: 800 * ms, 7: time.Second, 100: time.Second} {
		least, most := ceiling, time.Duration(0)
		for range 1000 {
			pause := Backoff(25*ms, time.Second, attempt)
			least, most = min(least, pause), max(most, pause)
		}
		if least < ceiling/2 || most > ceiling || most-least < ceiling/3 {
			t.Errorf("attempt %d: from %s to %s", attempt, least, most)
		}
	}
	if pause := Backoff(0, time.Second, 3); pause != 0 {
		t.Errorf("with no base: %s", pause)
	}
}

func TestAPercentileFollowsTheRecentLatencies(t *testing.T) {
	for _, gap := range []time.Duration{100 * time.Microsecond, 10 * time.Second} {
		p, rng, now := NewPercentile(0.95), rand.New(rand.NewPCG(1, 1)), time.Second
		p.Observe(ms, now)
		if value, known := p.Value(now); known {
			t.Errorf("one latency gave %s", value)
		}
		for _, longest := range []time.Duration{10 * ms, time.Minute, 200 * time.Microsecond} {
			for range max(time.Minute/gap, 2000) {
				now += gap
				p.Observe(time.Duration(rng.Int64N(int64(longest))), now)
			}
			value, _ := p.Value(now)
			near(t, "p95 in microseconds", int(value.Microseconds()), int(longest.Microseconds())*95/100, 0.1)
		}
	}
}

func TestAPercentileServesManyLoops(t *testing.T) {
	p := NewPercentile(0.5)
	together(8, func(int) {
		for i := range 5000 {
			p.Observe(20*ms, time.Duration(i)*10*ms)
			p.Value(time.Duration(i) * 10 * ms)
		}
	})
	value, _ := p.Value(time.Hour)
	near(t, "the median in microseconds", int(value.Microseconds()), 20000, 0.07)
}
