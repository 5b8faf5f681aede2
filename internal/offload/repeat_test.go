package offload

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestChoresRepeatOnFewGoroutinesUntilTheyAreStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		c := Workers{Size: 4}
		var running, runs atomic.Int32
		for range 100 {
			c.Repeat(ctx, func() time.Duration {
				if runs.Add(1); running.Add(1) > 4 {
					t.Error("more chores run than there are workers")
				}
				time.Sleep(time.Millisecond)
				running.Add(-1)
				return time.Second
			})
		}
		time.Sleep(2500 * time.Millisecond)
		stop()
		if time.Sleep(time.Hour); runs.Load() != 300 {
			t.Errorf("%d runs, want 300", runs.Load())
		}
	})
}
