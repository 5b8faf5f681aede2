package load

import (
	"context"
	"errors"
	"syscall"
	"time"
)

// Turn is how long one server has the load before the next gets it. A shared machine's speed changes
// little in that time, and refilling the caches takes a small part of it.
const Turn = 50 * time.Millisecond

// Player is a load that takes turns with others.
type Player struct {
	Wrk Wrk // its Duration is not used
	Dir string
	// Midway, if set, is called once, during one of the player's turns.
	Midway func() error
}

// TakeTurns gives each player a second of load, in alternating turns. wrk cannot run for less than a second,
// so each one's process is stopped and continued by signals, which also keeps its connections open. Only
// Requests and Errors of the results have a meaning.
func TakeTurns(ctx context.Context, players []Player) ([]Result, error) {
	const turns = int(time.Second / Turn)
	running := make([]runningWrk, len(players))
	for turn := range turns {
		for i, player := range players {
			var err error
			if turn == 0 {
				player.Wrk.Duration = time.Minute
				if running[i], err = player.Wrk.start(player.Dir); err != nil {
					return nil, err
				}
				defer running[i].Kill() // a stopped process would not heed SIGTERM
			} else {
				err = running[i].Signal(syscall.SIGCONT)
			}
			over := time.After(Turn)
			if turn == turns/2 && player.Midway != nil {
				err = errors.Join(err, player.Midway())
			}
			<-over
			if err := errors.Join(err, running[i].Signal(syscall.SIGSTOP), context.Cause(ctx)); err != nil {
				return nil, err
			}
		}
	}

	results := make([]Result, len(players))
	for i, wrk := range running {
		var err error
		if results[i], err = wrk.interrupt(ctx); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// interrupt has a stopped wrk print its results. It does so only when SIGINT reaches its main thread, and
// the kernel may hand the signal to the other, so it is repeated.
func (w runningWrk) interrupt(ctx context.Context) (Result, error) {
	if err := w.Signal(syscall.SIGCONT); err != nil {
		return Result{}, err
	}
	if err := w.Await(ctx, func() error {
		if w.Signal(syscall.SIGINT) == nil {
			return errors.New("it still runs")
		}
		return nil
	}); err != nil && w.Exited() == nil {
		return Result{}, err
	}
	return w.result(ctx)
}
