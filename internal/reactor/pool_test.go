package reactor

import (
	"slices"
	"sync"
	"testing"
	"time"
)

// job tells its fate: its number if it ran, and minus that if it was shed.
type job struct {
	number int
	fates  chan int
}

func (j job) Run()  { j.fates <- j.number }
func (j job) Shed() { j.fates <- -j.number }

// occupy blocks a worker until the function that it returns is called.
func occupy(t *testing.T, p *Pool) (release func()) {
	t.Helper()
	started, gate := make(chan struct{}), make(chan struct{})
	p.Submit(TaskFunc(func() {
		close(started)
		<-gate
	}), 0)
	await(t, started)
	return func() { close(gate) }
}

func TestAFullOrSlowQueueShedsAsConfigured(t *testing.T) {
	for name, c := range map[string]struct {
		limits Limits
		full   bool
		want   []int
	}{
		"refuse":      {Limits{Queue: 2}, true, []int{-3, 1, 2}},
		"drop oldest": {Limits{Queue: 2, DropOldest: true}, false, []int{-1, 2, 3}},
		"expire":      {Limits{Wait: time.Nanosecond}, false, []int{-1, -2, -3}},
		"no limit":    {Limits{}, false, []int{1, 2, 3}},
	} {
		p := NewPool(1, []*Loop{startLoop(t)}, c.limits)
		release := occupy(t, p)
		fates := make(chan int, 3)
		for number := 1; number <= 3; number++ {
			p.Submit(job{number, fates}, 0)
		}
		full := p.Full()
		release()
		p.Stop()
		if got := []int{await(t, fates), await(t, fates), await(t, fates)}; !slices.Equal(got, c.want) || full != c.full {
			t.Errorf("%s: got %v, full %v; want %v, %v", name, got, full, c.want, c.full)
		}
	}
}

func TestASlowTaskDoesNotHoldItsNeighbours(t *testing.T) {
	p := NewPool(2, []*Loop{startLoop(t)}, Limits{})
	defer p.Stop()
	defer occupy(t, p)()
	fates := make(chan int)
	for number := range 100 {
		p.Submit(job{number, fates}, number)
		if got := await(t, fates); got != number {
			t.Fatalf("got %d, want %d", got, number)
		}
	}
}

func TestNoWakeIsLost(t *testing.T) {
	p := NewPool(3, []*Loop{startLoop(t)}, Limits{})
	defer p.Stop()
	var submitters sync.WaitGroup
	for shard := range 4 {
		submitters.Go(func() {
			fates := make(chan int, 1)
			for number := range 5000 {
				p.Submit(job{number, fates}, shard)
				select {
				case <-fates:
				case <-time.After(30 * time.Second):
					t.Error("a task never ran")
					return
				}
			}
		})
	}
	submitters.Wait()
}
