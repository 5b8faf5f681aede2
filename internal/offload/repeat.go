package offload

import (
	"context"
	"sync"
	"time"

	"tandem/internal/reactor"
)

// Repeat runs chore as soon as it can, and again after each pause that chore returns, until ctx ends.
// A chore has no goroutine while it pauses, and at most one place in the queue.
func (w *Workers) Repeat(ctx context.Context, chore func() (pause time.Duration)) {
	var run reactor.TaskFunc
	run = func() {
		if ctx.Err() != nil {
			return
		}
		pause := chore()
		// The lock keeps the timer from reading release before it is set.
		var mu sync.Mutex
		var release func() bool
		mu.Lock()
		defer mu.Unlock()
		timer := time.AfterFunc(pause, func() {
			mu.Lock()
			defer mu.Unlock()
			release()
			w.Go(run)
		})
		release = context.AfterFunc(ctx, func() { timer.Stop() })
	}
	w.Go(run)
}
