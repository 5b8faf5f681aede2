package load

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Turn is how long one server has the load before the next gets it. A shared machine's speed changes
// little in that time, and refilling the caches takes a small part of it.
const Turn = 50 * time.Millisecond

// Generator is a load that can take turns: Wrk, H2Load or Handshakes.
type Generator interface {
	// begin is called at the first turn. The last is planned to end after span.
	begin(ctx context.Context, dir string, span time.Duration) (turnTaker, error)
}

// turnTaker is a generator that has begun. Outside programs are stopped and continued by signals, which
// keeps their connections open.
type turnTaker interface {
	play(over <-chan struct{}) error // sends load until over is closed
	finish(context.Context) (Result, error)
	Kill() // a stopped process would not heed SIGTERM
}

// Player is a load that takes turns with others.
type Player struct {
	Load Generator
	Dir  string
	// Prepare, if set, is called before each turn.
	Prepare func()
	// Midway, if set, is called once, during one of the player's turns.
	Midway func() error
	// Drain, if set, is called after each turn, and returns when the server has finished that turn's work.
	Drain func()
}

// Score is one player's Requests and Errors, or why it has none. The times in Result have no meaning.
type Score struct {
	Result
	Err error
}

// TakeTurns gives each player load for as long as each, in alternating turns. One that fails drops out,
// and the others go on.
func TakeTurns(ctx context.Context, players []Player, each time.Duration) []Score {
	turns := int(each / Turn)
	span := time.Duration((turns-1)*len(players)+1) * Turn
	running, scores := make([]turnTaker, len(players)), make([]Score, len(players))
	for i, player := range players {
		if running[i], scores[i].Err = player.Load.begin(ctx, player.Dir, span); scores[i].Err == nil {
			defer running[i].Kill()
			scores[i].Err = player.turn(ctx, running[i], false)
		}
	}
	for turn := 1; turn < turns; turn++ {
		for i, player := range players {
			if scores[i].Err == nil {
				scores[i].Err = player.turn(ctx, running[i], turn == turns/2)
			}
		}
	}
	var finishing sync.WaitGroup
	for i := range scores {
		if o := &scores[i]; o.Err == nil {
			finishing.Go(func() { o.Result, o.Err = running[i].finish(ctx) })
		}
	}
	finishing.Wait()
	return scores
}

func (p Player) turn(ctx context.Context, running turnTaker, midway bool) error {
	if p.Prepare != nil {
		p.Prepare()
	}
	var midwayErr error
	over := make(chan struct{})
	go func() {
		defer close(over)
		timer := time.After(Turn)
		if midway && p.Midway != nil {
			midwayErr = p.Midway()
		}
		<-timer
	}()
	err := running.play(over)
	<-over
	if p.Drain != nil {
		p.Drain()
	}
	return errors.Join(err, midwayErr, context.Cause(ctx))
}
