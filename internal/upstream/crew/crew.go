// Package crew runs recurring, blocking chores, such as DNS lookups and health probes, on a bounded
// number of goroutines. It has none while no chore is due. Any goroutine may call it.
package crew

import (
	"context"
	"sync"
	"time"
)

// Crew runs the chores that are due, in the order that they fell due.
type Crew struct {
	// Size is the most chores that run at once.
	Size int

	mu      sync.Mutex
	due     []func() // at most one entry for each chore
	working int
}

// Repeat runs chore as soon as it can, and again after each pause that chore returns, until ctx ends.
func (c *Crew) Repeat(ctx context.Context, chore func() (pause time.Duration)) {
	var run func()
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
			c.add(run)
		})
		release = context.AfterFunc(ctx, func() { timer.Stop() })
	}
	c.add(run)
}

func (c *Crew) add(run func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due = append(c.due, run)
	if c.working < c.Size {
		c.working++
		go c.work()
	}
}

func (c *Crew) work() {
	for run := c.next(); run != nil; run = c.next() {
		run()
	}
}

func (c *Crew) next() func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.due) == 0 {
		c.working--
		return nil
	}
	run := c.due[0]
	c.due[0], c.due = nil, c.due[1:]
	return run
}
