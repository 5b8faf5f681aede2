package peers

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/proxies"
)

// pairedMethod describes compare to a reader of the report.
var pairedMethod = fmt.Sprintf("The processes stay up on the same core, and the load passes from one to the next every %s, so "+
	"that changes in the machine's speed reach them alike. A second of load on each gives one pair; the first is a warm-up "+
	"and is dropped. CPU time used between turns is charged too.", load.Turn)

// variant is one of several running configurations of a proxy that are compared with each other.
type variant struct {
	load.Player
	server   proxies.Server
	requests int64     // answered so far, the warm-up included
	rates    []float64 // requests per CPU-second in each measured second
}

// startVariant starts the proxy in a folder of its own, to be loaded on path.
func (t trial) startVariant(ctx context.Context, name string, setup proxies.Setup, path string) (*variant, error) {
	t.dir = filepath.Join(t.dir, name)
	server, err := t.start(ctx, setup, path, origin.SmallBytes)
	wrk := load.Wrk{URL: server.URL(path), Connections: connections}
	return &variant{Player: load.Player{Wrk: wrk, Dir: t.dir}, server: server}, err
}

// compare fills in the variants' rates, twice for each second of the trial's duration.
func (t trial) compare(ctx context.Context, variants ...*variant) error {
	variants = slices.Clone(variants)
	for pair := range 1 + int(2*t.duration/time.Second) {
		var players []load.Player
		var before []time.Duration
		for _, v := range variants {
			usage, err := v.server.Usage()
			if err != nil {
				return err
			}
			players, before = append(players, v.Player), append(before, usage.CPU)
		}
		results, err := load.TakeTurns(ctx, players)
		if err != nil {
			return err
		}
		for i, v := range variants {
			usage, err := v.server.Usage()
			if err != nil {
				return err
			}
			t.sample.Errors += results[i].Errors
			v.requests += results[i].Requests
			if pair > 0 {
				v.rates = append(v.rates, float64(results[i].Requests)/(usage.CPU-before[i]).Seconds())
			}
		}
		// Each variant runs in the wake of another, so the order must not stay the same.
		rand.Shuffle(len(variants), func(i, j int) { variants[i], variants[j] = variants[j], variants[i] })
	}
	return nil
}

// ratiosTo divides each of the variant's rates by the reference's in the same second.
func (v *variant) ratiosTo(reference *variant) []float64 {
	ratios := make([]float64, len(v.rates))
	for i := range ratios {
		ratios[i] = v.rates[i] / reference.rates[i]
	}
	return ratios
}

func (v *variant) meanRate() float64 {
	sum := 0.0
	for _, rate := range v.rates {
		sum += rate
	}
	return sum / float64(len(v.rates))
}
