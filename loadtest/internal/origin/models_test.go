package origin

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// throughput keeps users requests open for a minute of the fake clock.
func throughput(model Model, users int) float64 {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var done atomic.Int64
	var running sync.WaitGroup
	for range users {
		running.Go(func() {
			for model(ctx) == nil {
				done.Add(1)
			}
		})
	}
	running.Wait()
	return float64(done.Load()) / 60
}

func TestModelsHaveTheThroughputOfTheirFormula(t *testing.T) {
	work := func() Work { return Jittered(50*time.Millisecond, 0, 0) }
	for name, c := range map[string]struct {
		model func() Model
		want  map[int]float64
	}{
		"workers":   {func() Model { return Workers(4, work()) }, map[int]float64{2: 40, 4: 80, 40: 80}},
		"contended": {func() Model { return Contended(20, work()) }, map[int]float64{10: 160, 20: 200, 40: 160, 80: 94}},
	} {
		for users, want := range c.want {
			synctest.Test(t, func(t *testing.T) {
				if got := throughput(c.model(), users); math.Abs(got/want-1) > 0.02 {
					t.Errorf("%s with %d open: got %.1f a second, want %v", name, users, got, want)
				}
			})
		}
	}
}

func TestAnAbandonedRequestStopsSlowingTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := Contended(1, func() time.Duration { return time.Second })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() { _ = model(ctx) }()
		start := time.Now()
		// A fifth of the work is done in the shared second, and the rest at half speed.
		if err := model(t.Context()); err != nil || time.Since(start).Round(time.Millisecond) != 2600*time.Millisecond {
			t.Errorf("took %s, %v", time.Since(start), err)
		}
	})
}

func TestTheSlowShareOfWorkIsSlow(t *testing.T) {
	work, slow := Jittered(time.Second, 0.02, 20), 0
	for range 10000 {
		if work() >= 16*time.Second {
			slow++
		}
	}
	if slow < 160 || slow > 240 {
		t.Errorf("%d of 10,000 are slow", slow)
	}
}
