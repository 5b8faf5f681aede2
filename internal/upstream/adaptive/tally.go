package adaptive

import (
	"math"
	"time"
)

const (
	// Above this spread, latencies differ enough that the first requests to end are no fair sample.
	scattered = 0.05
	// leastNoise stands for the noise that neighbouring requests share, which their spread cannot show.
	leastNoise = 0.003
)

// tally sums up the requests that ended under one limit. Its times are in seconds.
type tally struct {
	ended, served, failed float64
	// held is the time for which the requests held places. The others leave out those that failed.
	held, unfailedHeld, unfailedSquares float64
	// logs and logSquares are of the same times as unfailedHeld.
	logs, logSquares float64
	// span is the time that the tally covers, and occupied is like held, but over that time: it
	// includes the requests that have not ended.
	span, occupied float64
	inFlight       float64
	blocked        float64
}

func (t *tally) add(s Sample, sinceLast time.Duration) {
	held := max(s.Ended-s.Started, time.Microsecond).Seconds()
	t.ended++
	t.held += held
	t.span += sinceLast.Seconds()
	t.occupied += sinceLast.Seconds() * float64(s.InFlightAtEnd)
	t.inFlight += float64(s.InFlight)
	if s.Result == Failed {
		t.failed++
		return
	}
	log := math.Log(held)
	t.logs += log
	t.logSquares += log * log
	t.unfailedHeld += held
	t.unfailedSquares += held * held
	if s.Result == Served {
		t.served++
	}
}

// load is the mean number of requests in flight.
func (t *tally) load() float64 { return t.inFlight / t.ended }

func (t *tally) meanHeld() float64 { return t.held / t.ended }

// pressed reports whether the limit has been keeping requests out.
func (t *tally) pressed() bool { return t.blocked > t.ended/50 }

// cost is the time held for each request served; by Little's law, goodput is load over cost. A quick
// failure is charged as much as any other request, or an upstream that sheds load would look well.
func (t *tally) cost() float64 {
	return max(t.held, t.unfailedHeld*t.ended/max(t.ended-t.failed, 1)) / max(t.served, 0.5)
}

// occupancy is the cost as the rate of replies gives it. Requests that have not ended cannot mislead
// it, but replies that come in bursts make it erratic.
func (t *tally) occupancy() float64 {
	return max(t.occupied, 1e-9) * t.ended / max(t.ended-t.failed, 0.5) / max(t.served, 0.5)
}

// ordinary is the cost of an ordinary request, with a margin of error as a factor. It is a geometric
// mean, which overload raises and a rare, slow request does not.
func (t *tally) ordinary() (cost, margin float64) {
	n := max(t.ended-t.failed, 1)
	mean := t.logs / n
	return math.Exp(mean) * t.ended / max(t.served, 0.5), math.Exp(3 * math.Sqrt(t.variance(max(t.logSquares/n-mean*mean, 0))))
}

// whole reports whether the requests that ended account for the time that places were occupied.
func (t *tally) whole() bool { return math.Abs(math.Log(t.occupied/t.held)) < 0.25 }

// spread is the variance of the latencies, relative to their mean squared.
func (t *tally) spread() float64 {
	if t.unfailedHeld == 0 {
		return 0
	}
	return max(t.unfailedSquares*(t.ended-t.failed)/(t.unfailedHeld*t.unfailedHeld)-1, 0)
}

// memory is how long a request that is found in flight takes in all, or 0 if all take about as long.
// A measurement that is shorter may miss the slow kind of request.
func (t *tally) memory() float64 {
	if t.spread() <= scattered {
		return 0
	}
	return t.unfailedSquares / t.unfailedHeld
}

// variance is that of the cost's logarithm, if the latencies have this spread.
func (t *tally) variance(spread float64) float64 {
	return spread/max(t.ended-t.failed, 1) + (t.ended-t.served)/max(t.served, 1)/t.ended
}

func (t *tally) uncertainty() float64 { return math.Sqrt(t.variance(t.spread())) }

// compare returns the logarithm of the ratio of two costs, and its standard error. Both sides get the
// larger spread, since a short run may have met none of a rare, slow kind of request. hasty says that
// the tallies may not be whole.
func compare(from, to *tally, hasty bool) (change, noise float64) {
	spread := max(from.spread(), to.spread())
	change = math.Log(to.cost() / from.cost())
	if hasty && spread > scattered {
		change, spread = math.Log(to.occupancy()/from.occupancy()), max(spread, 1)
	}
	return change, max(math.Sqrt(from.variance(spread)+to.variance(spread)), leastNoise)
}
