package adaptive

import (
	"math"
	"time"
)

func (l *Limit) rounds() float64 { return l.current.ended / float64(max(l.level, leastSamples)) }

// fair reports whether the measurement has met the slow requests as well as the quick ones. Beside
// endless streams it never has, and length must do.
func (l *Limit) fair() bool {
	t := &l.current
	return t.whole() && t.span >= max(l.memory, t.memory()) || l.rounds() >= 2*mostRounds
}

func (l *Limit) lookAtHome(now time.Duration) {
	t := &l.current
	l.warm = l.warm || l.pressed || l.worried
	if t.served == 0 {
		// Requests that all fail slowly may be drowning. Quick failures say nothing about load.
		if l.home > initial && t.meanHeld() >= l.typical.Seconds() {
			l.home = l.bound(max(l.home/2, initial))
		}
		l.begin(l.home, now)
		return
	}
	l.typical = time.Duration(t.cost() * float64(time.Second))
	precise := t.uncertainty() <= l.step/8 || l.rounds() >= trialRounds
	ripe := l.rounds() >= max(l.dwell, 1) && precise && l.fair()
	ordinary, margin := t.ordinary()
	slower := l.calm > 0 && ordinary/margin > worrying*l.calm
	wanted := l.worried || t.pressed() && (l.home < l.ceiling || !l.roomAbove)
	switch {
	case wanted && l.climbing:
		l.try(now)
	case wanted && ripe:
		l.step = min(max(l.step, 8*t.uncertainty()), fullStep)
		l.calm, l.memory = ordinary*margin, max(l.memory/2, t.memory())
		l.try(now)
	case slower && l.rounds() >= 1 && t.load() >= initial/2:
		// The upstream has changed, and may be overloaded even below the limit. Measure it afresh.
		l.worried, l.downward, l.climbing = true, true, false
		l.step, l.dwell, l.calm = max(l.step, halfStep), 0, 0
		l.begin(l.home, now)
	case !wanted && ripe && l.rounds() >= quickRounds:
		if l.calm == 0 || ordinary*margin < l.calm {
			l.calm = ordinary * margin
		}
		l.pressed, l.memory = t.pressed(), max(l.memory/2, t.memory())
		l.begin(l.home, now)
	}
}

// try leaves home for a trial, with the current tally as the base of the comparison.
func (l *Limit) try(now time.Duration) {
	l.base, l.worried = l.current, false
	load := min(l.home, int(math.Round(l.base.load())))
	lower := l.bound(min(load-1, int(math.Round(float64(load)/math.Exp(l.step)))))
	higher := l.bound(max(l.home+1, int(math.Round(float64(l.home)*math.Exp(l.step)))))
	canLower, canRaise := lower < load, higher > l.home && l.base.pressed()
	switch {
	case canLower && (l.downward || !canRaise):
		l.downward, l.climbing = true, false
		l.begin(lower, now)
	case canRaise:
		l.downward = false
		l.begin(higher, now)
	default:
		l.begin(l.home, now)
	}
}

// verdict is which of two limits a trial favours.
type verdict uint8

const (
	undecided verdict = iota
	favoursHigher
	favoursLower
)

// judge also reports whether the upstream seems to have plenty of room.
func (l *Limit) judge(lastLook bool) (_ verdict, room bool) {
	t := &l.current
	change, noise := compare(&l.base, t, l.climbing)
	distance := math.Log(t.load() / l.base.load())
	if l.downward {
		distance = min(distance, -leastStep/2)
	} else {
		// If the extra room goes unused, it is kept unless it has done harm.
		distance = max(distance, math.Log(float64(l.level)/float64(l.home))/2)
	}
	elasticity, doubt := change/distance, noise/math.Abs(distance)
	if l.climbing {
		// A climb goes on until there is evidence against it.
		if elasticity < 2*roomy || l.rounds() >= 1 && elasticity-min(doubt, 1) < 2*roomy {
			return favoursHigher, elasticity < roomy || doubt > roomy/2
		}
		if elasticity-doubt > worthwhile {
			return favoursLower, false
		}
	}
	switch {
	case elasticity+2*doubt < worthwhile, elasticity+doubt < 2*roomy, lastLook && elasticity < 2*roomy:
		return favoursHigher, elasticity < roomy
	case elasticity > worthwhile && elasticity-2.5*doubt > congested && (doubt < 0.5 || !l.downward):
		return favoursLower, false
	}
	return undecided, false
}

func (l *Limit) lookAtTrial(now time.Duration) {
	t := &l.current
	lastLook := l.rounds() >= trialRounds || l.climbing && l.rounds() >= quickRounds
	v, room := undecided, false
	switch {
	case t.served == 0 && t.meanHeld() < l.base.meanHeld():
		// Quick failures end before any request that is being served.
	case l.climbing || l.fair():
		v, room = l.judge(lastLook)
	default:
		return
	}
	if v != undecided {
		l.roomAbove = v == favoursHigher
	}
	switch {
	case v == undecided && !lastLook:
	case v == undecided:
		// After a hasty climb, it is the base that was poorly measured: try the same way again.
		l.downward, l.step = !l.downward && !l.climbing, min(1.5*l.step, fullStep)
		l.goHome(now)
	case (v == favoursLower) == l.downward:
		l.move(room, now)
	default:
		l.downward, l.step = !l.downward, max(l.step/2, leastStep)
		l.dwell = min(max(2*l.dwell, 1), mostRounds)
		l.goHome(now)
	}
}

func (l *Limit) goHome(now time.Duration) {
	l.climbing, l.wins = false, 0
	l.begin(l.home, now)
}

// move makes the trial's level home. Its tally goes on as the measurement of home.
func (l *Limit) move(room bool, now time.Duration) {
	l.home, l.dwell, l.calm = l.level, 0, 0
	// A step that grew at the first win after a loss would leap to and fro over the best limit.
	if l.wins++; l.wins > 1 {
		l.step *= 2
	}
	if l.step = min(l.step, fullStep); !room && !l.downward {
		l.step = min(l.step, halfStep)
	}
	l.climbing = !l.downward && l.step == fullStep
	l.lookAtHome(now)
}
