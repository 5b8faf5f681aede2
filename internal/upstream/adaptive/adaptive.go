// Package adaptive finds how many requests an upstream should have at once. The caller serialises
// all calls.
//
// A limit that backs off when latency exceeds a remembered best takes noise, or a slower kind of
// request, for overload. This one experiments instead. It measures at its home limit, tries a higher
// or a lower one, and compares. The elasticity is the relative change in latency over the relative
// change in concurrency: at 0 more concurrency is free, at 1 it only makes a queue in the upstream,
// and above 1 it destroys goodput. The limit moves to where the elasticity is just below 1.
package adaptive

import (
	"math"
	"time"
)

// Result is how a request ended.
type Result uint8

// The results. An Abandoned request was given up before its reply.
const (
	Abandoned Result = iota
	Served
	Failed
)

// Sample is one request that held a place.
type Sample struct {
	Started, Ended time.Duration
	// InFlight and InFlightAtEnd count the requests as it started and ended, itself included.
	InFlight, InFlightAtEnd int
	Result                  Result
}

const (
	initial = 8
	// Until it has been measured under pressure, the limit doubles after each silent coldPause up to
	// coldLimit, because a slow upstream makes each later step slow. It stops there: the silence may
	// be overload.
	coldPause = 500 * time.Millisecond
	coldLimit = 32
	// streamPause is the least silence after which open streams are taken to be endless.
	streamPause = 10 * time.Second

	// More concurrency is worth having below this elasticity.
	worthwhile = 0.93
	// A lower limit must show that the elasticity is at least this, so that noise cannot lower it.
	congested = 0.6
	// Below this elasticity, the upstream is taken to have plenty of room.
	roomy = 0.25
	// A rise in cost by this factor calls for an experiment.
	worrying = 1.5

	// Steps are logarithms of the ratio between two limits.
	leastStep, halfStep, fullStep = 0.05, math.Ln2 / 2, math.Ln2

	// Lengths of measurements are in rounds: as many requests as the limit.
	quickRounds, trialRounds, mostRounds = 4, 16, 32
	leastSamples                         = 8
	leastTime                            = 20 * time.Millisecond
)

// Limit is an adaptive concurrency limit.
type Limit struct {
	floor, ceiling int
	// level is the limit in force. It differs from home during a trial.
	level, home int

	step     float64
	downward bool
	// climbing is set while the limit doubles on little evidence, as it does at first.
	climbing bool
	// roomAbove is set if the last experiment favoured the higher limit.
	roomAbove bool
	// wins counts the trials in a row that have moved home.
	wins int
	// dwell is the least number of rounds at home between trials.
	dwell float64

	base, current tally
	// memory is the longest of the recent tallies', and fades with each trial.
	memory float64
	// calm is the lowest ordinary cost at home since the last experiment.
	calm float64
	// worried is set from a rise in cost until the trial that looks into it.
	worried bool
	pressed bool
	// warm is set by the first measurement that says something about the limit.
	warm bool

	// changed is when the level last changed, and begun when the measurement began. It counts
	// nothing until stale more of the requests that
	// were then in flight have ended, since they tell of the level before.
	changed, begun time.Duration
	stale, skipped int

	inFlight int
	nextLook float64
	lastEnd  time.Duration
	typical  time.Duration // 0 before the first request has ended
}

// New returns a limit that has seen nothing. Bound must follow.
func New() *Limit { return &Limit{home: initial, step: fullStep, climbing: true} }

// Bound keeps the limit from floor to ceiling.
func (l *Limit) Bound(floor, ceiling int, now time.Duration) {
	if floor != l.floor || ceiling != l.ceiling {
		l.floor, l.ceiling = floor, ceiling
		l.home = l.bound(l.home)
		l.begin(l.home, now)
	}
}

// Value returns the limit.
func (l *Limit) Value() int { return l.level }

func (l *Limit) bound(n int) int { return min(max(n, l.floor), l.ceiling) }

// Blocked says that the limit keeps a request out. streaming says that most requests in flight have
// begun their replies. It returns when to call again if nothing ends before then, or 0.
func (l *Limit) Blocked(streaming bool, now time.Duration) (again time.Duration) {
	if !l.pressed {
		// What was measured before the limit was reached says little about it.
		l.pressed, l.lastEnd = true, now
		if l.level == l.home {
			l.begin(l.home, now)
		}
	}
	l.current.blocked++

	var pause time.Duration
	var wider int
	switch {
	case l.level == l.ceiling:
		return 0
	case !l.warm && l.level < coldLimit:
		pause, wider = coldPause, min(2*l.level, coldLimit)
	case streaming:
		pause, wider = max(streamPause, 4*l.typical), l.level+l.level/4+1
	default:
		return 0
	}
	if now >= l.lastEnd+pause {
		l.home, l.lastEnd = l.bound(wider), now
		l.begin(l.home, now)
		l.current.blocked++
	}
	return l.lastEnd + pause
}

// begin starts a measurement at a level.
func (l *Limit) begin(level int, now time.Duration) {
	if level != l.level {
		l.stale, l.skipped = l.inFlight-l.inFlight/10, 0
		l.changed = now
	}
	l.level, l.current, l.nextLook, l.begun = level, tally{}, 0, now
}

// settling reports whether s comes too soon after a change of level to count.
func (l *Limit) settling(s Sample) bool {
	old := s.Started < l.changed
	if l.stale <= 0 {
		return old && !l.climbing
	}
	// A climb cannot wait for the slowest requests, and nothing can wait for endless ones.
	if old || l.climbing {
		l.stale--
	}
	if l.skipped++; l.skipped > 2*mostRounds*l.level {
		l.stale = 0
	}
	return true
}

// Observe takes in a request that has ended.
func (l *Limit) Observe(s Sample) {
	now := s.Ended
	gap := max(now-l.lastEnd, 0)
	l.lastEnd = max(now, l.lastEnd)
	if l.typical == 0 {
		l.typical = max(now-s.Started, 1)
	}
	if l.inFlight = s.InFlightAtEnd - 1; l.settling(s) {
		return
	}
	l.current.add(s, gap)
	block := max(leastSamples, float64(l.level)/2)
	if l.current.ended < max(l.nextLook, block) || now-l.begun < leastTime {
		return
	}
	l.nextLook = l.current.ended + block
	if l.level == l.home {
		l.lookAtHome(now)
	} else {
		l.lookAtTrial(now)
	}
}
