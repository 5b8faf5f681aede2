package peers

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/proxies"
)

const (
	composedCalls    = 3
	heldCompositions = 3000
	callDelay        = 100 * time.Millisecond
	composedRate     = 100
)

var byHand = []proxies.Kind{proxies.Errgroup}

func composition(upstream string) proxies.Setup {
	setup := proxies.Forward(upstream)
	setup.Compose = true
	return setup
}

func composeScenario() scenario {
	const floor = 1.5
	return scenario{
		workload: "compose", name: "compose", title: "Three calls composed into one reply", peers: byHand,
		method: fmt.Sprintf("wrk keeps %d connections busy. Each request makes three calls at once, for 1 KiB of JSON in all; three fields "+
			"are picked from one reply, and the others are nested whole. errgroup is the same job written by hand with net/http, errgroup "+
			"and encoding/json. Before and after the load, all must give the same bytes, and the origin must count three calls for each request. %s",
			connections, pairedMethod),
		target: fmt.Sprintf("at least %g× errgroup.", floor),
		columns: []column{
			rateColumn,
			{metric: ratioToErrgroup, head: "× errgroup (95%)", spread: true, limit: floor, floor: true},
			cpuColumn,
			{metric: callsPerRequest, head: "origin calls per request"},
		},
		race: &race{enter: enterComposition, conclude: checkComposition},
	}
}

const composedPath = "/fast/" + proxies.StaticID

func enterComposition(ctx context.Context, t trial) ([]*variant, error) {
	v, err := t.startCounted(ctx, composition, composedPath, origin.Composed(proxies.StaticID))
	if err != nil {
		return nil, err
	}
	return []*variant{v}, v.origin.mark(ctx)
}

func checkComposition(ctx context.Context, t trial, variants []*variant) error {
	v := variants[0]
	calls, err := v.origin.since(ctx)
	if err != nil {
		return err
	}
	// Requests that were under way when wrk ended made calls too, so there may be a few more.
	if calls < composedCalls*v.requests {
		return fmt.Errorf("%d requests made only %d calls to the origin", v.requests, calls)
	}
	t.sample.Values[callsPerRequest] = float64(calls) / float64(v.requests)
	return t.client.Check(ctx, v.server.URL(composedPath), origin.Composed(proxies.StaticID), connections, 2)
}

func composeLatencyScenario() scenario {
	const limit = 105
	return scenario{
		workload: "compose-latency", name: "compose-latency", title: fmt.Sprintf("Three parallel calls of %s each", callDelay), peers: byHand,
		method: fmt.Sprintf("vegeta sends %d requests a second, first for one call straight to the origin and then for the composition.", composedRate),
		target: fmt.Sprintf("p50 within %d ms.", limit),
		columns: []column{
			{metric: p50Millis, head: "p50 ms", spread: true, limit: limit},
			{metric: addedP50Micros, head: "p50 µs above one direct call", spread: true, plot: lower},
			{metric: p99Millis, head: "p99 ms", spread: true},
		},
		measure: composedLatency,
	}
}

func composedLatency(ctx context.Context, t trial) error {
	const id, path = "1", "/slow/1"
	upstream, err := origin.Listen("127.0.0.1:0", callDelay)
	if err != nil {
		return err
	}
	defer upstream.Close()
	server, err := t.startFor(ctx, composition(upstream.Address()), path, origin.Composed(id))
	if err != nil {
		return err
	}
	defer server.Stop()
	direct, err := load.Paced(ctx, "http://"+upstream.Address()+path+"/user", composedRate, t.duration/2)
	if err != nil {
		return err
	}
	composed, err := load.Paced(ctx, server.URL(path), composedRate, t.duration)
	if err != nil {
		return err
	}
	t.record(composed)
	t.sample.Errors += direct.Errors
	t.sample.Values[addedP50Micros] = 1e3 * milliseconds(composed.P50-direct.P50)
	return nil
}

func composeHeldScenario() scenario {
	const limit = 10
	s := heldScenario(heldCompositions)
	s.workload, s.name, s.peers = "compose-held", "compose-held", byHand
	s.title = fmt.Sprintf("%s compositions waiting, each for three calls", humanize.Comma(heldCompositions))
	s.target = fmt.Sprintf("at most %d KiB for each composition.", limit)
	s.columns[0].limit = limit
	s.measure = heldMemory(load.Waiters{Count: heldCompositions, Calls: composedCalls, Reply: origin.Composed},
		func(ctx context.Context, t trial, upstream string) (proxies.Server, error) {
			return t.startFor(ctx, composition(upstream), "/fast/1", origin.Composed("1"))
		})
	return s
}
