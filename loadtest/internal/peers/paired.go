package peers

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/process"
	"tandem/loadtest/internal/proxies"
)

// pairedMethod describes compare to a reader of the report.
var pairedMethod = fmt.Sprintf("The processes stay up on the same core, and the load passes from one to the next every %s, so "+
	"that changes in the machine's speed reach them alike. After a warm-up, a second of load on each gives one pair. "+
	"CPU time used between turns is charged too.", load.Turn)

const (
	warmUp     = time.Second / 2
	drainLimit = 5 * load.Turn
)

// variant is one of several running proxies that are compared with each other.
type variant struct {
	load.Player
	server  proxies.Server
	origin  *ownOrigin    // nil when it calls the shared one
	opening time.Duration // CPU time that goes on opening the load's connections for each pair, and is not charged
	between time.Duration // CPU time used between its turns in this pair
	// tickless is set for a variant that has work by the clock and defers none, and is its like without that work.
	// What it uses between turns beyond what that one does is not charged, or a second of load would pay for as
	// many seconds of such work as there are variants.
	tickless *variant
	requests int64 // answered so far, the warm-up included
	errors   int64
	rates    []float64 // requests per CPU-second in each measured second
	failure  error     // why it dropped out
}

func (v *variant) stop() {
	v.server.Stop()
	if v.origin != nil {
		v.origin.Stop()
	}
}

// startVariant starts the proxy in a folder of its own, and gives it the keepalive load on path.
func (t trial) startVariant(ctx context.Context, name string, setup proxies.Setup, path string) (*variant, error) {
	t.dir = filepath.Join(t.dir, name)
	server, err := t.start(ctx, setup, path, origin.SmallBytes)
	wrk := load.Wrk{URL: server.URL(path), Connections: connections, Header: t.client.Header}
	return &variant{Player: load.Player{Load: wrk, Dir: t.dir}, server: server}, err
}

// pairs is how many a round takes: two for each second of the duration.
func (b bench) pairs() int { return int(2 * b.duration / time.Second) }

// compare fills in each variant's rates, or its failure.
func compare(ctx context.Context, pairs int, variants []*variant) {
	variants = slices.Clone(variants)
	for pair := range 1 + pairs {
		length := time.Second
		if pair == 0 {
			length = warmUp
		}
		// Each variant runs in the wake of another, so the order must not stay the same.
		rand.Shuffle(len(variants), func(i, j int) { variants[i], variants[j] = variants[j], variants[i] })
		var playing []*variant
		var players []load.Player
		var before []time.Duration
		for _, v := range variants {
			usage, err := v.server.Usage()
			if v.failure = cmp.Or(v.failure, err, context.Cause(ctx)); v.failure == nil {
				v.watch(usage)
				playing, players, before = append(playing, v), append(players, v.Player), append(before, usage.CPU)
			}
		}
		for i, score := range load.TakeTurns(ctx, players, length) {
			v := playing[i]
			usage, err := v.server.Usage()
			v.failure = cmp.Or(err, score.Err)
			v.errors += score.Errors
			v.requests += score.Requests
			if v.failure != nil || pair == 0 {
				continue
			}
			cpu := usage.CPU - before[i] - v.opening
			if v.tickless != nil {
				cpu -= v.between - v.tickless.between
			}
			if cpu <= 0 {
				v.failure = errTooLittleCPU
				continue
			}
			v.rates = append(v.rates, float64(score.Requests)/cpu.Seconds())
		}
	}
}

// watch sets the variant's hooks for a pair that starts at this usage.
func (v *variant) watch(usage process.Usage) {
	rested := usage.CPU
	v.between = 0
	v.Drain = func() {
		usage.AwaitIdle(drainLimit)
		rested = usage.CPUNow()
	}
	v.Prepare = func() { v.between += usage.CPUNow() - rested }
}

// charge adds the variants' failed requests to the sample, and returns the first failure.
func (t trial) charge(variants []*variant) (failure error) {
	for _, v := range variants {
		t.sample.Errors += v.errors
		failure = cmp.Or(failure, v.failure)
	}
	return failure
}

// ratios divides each rate by the reference's in the same second.
func ratios(rates, reference []float64) []float64 {
	quotients := make([]float64, len(rates))
	for i := range quotients {
		quotients[i] = rates[i] / reference[i]
	}
	return quotients
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
