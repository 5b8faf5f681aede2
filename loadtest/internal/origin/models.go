package origin

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// Model is how an upstream spends its time. It returns once a request's work is done, or gives the work
// up and returns an error when ctx ends.
type Model func(ctx context.Context) error

// Work draws the time that each request needs when it has the upstream to itself.
type Work func() time.Duration

// Jittered is work within a fifth of mean, of which slowShare takes slowFactor times as long. Every
// Jittered with the same arguments draws the same sequence.
func Jittered(mean time.Duration, slowShare, slowFactor float64) Work {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 1))
	return func() time.Duration {
		mu.Lock()
		defer mu.Unlock()
		factor := 0.8 + 0.4*random.Float64()
		if random.Float64() < slowShare {
			factor *= slowFactor
		}
		return time.Duration(factor * float64(mean))
	}
}

// Unlimited works on any number of requests at full speed.
func Unlimited(work Work) Model {
	return func(ctx context.Context) error {
		select {
		case <-time.After(work()):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Workers works on count requests at once; the others wait in order of arrival.
func Workers(count int, work Work) Model {
	busy, serve := make(chan struct{}, count), Unlimited(work)
	return func(ctx context.Context) error {
		select {
		case busy <- struct{}{}:
			defer func() { <-busy }()
			return serve(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Contended works on all its requests at once, and while it has n of them each runs 1 + (n/best)² times
// slower. That is the crosstalk term of Gunther's Universal Scalability Law: throughput peaks at best and
// then falls towards zero.
func Contended(best int, work Work) Model {
	c := &contended{best: float64(best)}
	return func(ctx context.Context) error {
		j := &job{left: work(), done: make(chan struct{})}
		c.change(func() { c.jobs = append(c.jobs, j) })
		select {
		case <-j.done:
			return nil
		case <-ctx.Done():
			c.change(func() { c.jobs = slices.DeleteFunc(c.jobs, func(other *job) bool { return other == j }) })
			return ctx.Err()
		}
	}
}

type contended struct {
	best float64

	mu      sync.Mutex
	jobs    []*job
	updated time.Time
	next    *time.Timer
}

type job struct {
	left time.Duration // of work at full speed
	done chan struct{}
}

func (c *contended) slowdown() float64 {
	load := float64(len(c.jobs)) / c.best
	return 1 + load*load
}

// change credits the jobs with their progress at the old speed, edits the list, and sets the timer for the
// first that will end at the new speed.
func (c *contended) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	progress := time.Duration(float64(now.Sub(c.updated)) / c.slowdown())
	c.updated = now
	c.jobs = slices.DeleteFunc(c.jobs, func(j *job) bool {
		// The margin absorbs rounding, which could otherwise leave a nanosecond that never passes.
		if j.left -= progress; j.left > time.Microsecond {
			return false
		}
		close(j.done)
		return true
	})
	edit()

	if c.next != nil {
		c.next.Stop()
	}
	if len(c.jobs) > 0 {
		first := slices.MinFunc(c.jobs, func(a, b *job) int { return cmp.Compare(a.left, b.left) })
		c.next = time.AfterFunc(time.Duration(float64(first.left)*c.slowdown()), func() { c.change(func() {}) })
	}
}
