package peers

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/proxies"
)

const fewRoutes, manyRoutes = 10, 10000

func routesScenario() scenario {
	const dearer = 1.1
	return scenario{
		workload: "routes", name: "routes", title: fmt.Sprintf("%d against %s routes", fewRoutes, humanize.Comma(manyRoutes)),
		method: fmt.Sprintf("Each route is a path prefix. wrk does the same work for both tables: it sends %s different paths, "+
			"spread evenly over the routes. %s", humanize.Comma(manyRoutes), pairedMethod),
		peers:  []proxies.Kind{proxies.HAProxy, proxies.Nginx},
		target: fmt.Sprintf("a request costs at most %g× as much with many routes as with few, so many ÷ few is at least %.3f.", dearer, 1/dearer),
		columns: []column{
			{metric: perCPUSecond, head: "requests per CPU-second, many routes", spread: true, plot: higher},
			{metric: fewRoutesRate, head: "the same, few routes", spread: true},
			{metric: keptOfFewRoutes, head: "many ÷ few (95%)", spread: true, plot: higher, limit: 1 / dearer, floor: true},
			{metric: ratioToBest, head: "many, " + pairedToBest, spread: true},
			{metric: startSeconds, head: "seconds to start and warm up"},
		},
		race: &race{enter: enterRouteTables, conclude: compareRouteTables},
	}
}

func enterRouteTables(ctx context.Context, t trial) ([]*variant, error) {
	few, err := t.withRoutes(ctx, fewRoutes)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	many, err := t.withRoutes(ctx, manyRoutes)
	if err != nil {
		return []*variant{few}, err
	}
	t.sample.Values[startSeconds] = time.Since(began).Seconds()
	return []*variant{many, few}, nil
}

func compareRouteTables(_ context.Context, t trial, variants []*variant) error {
	many, few := variants[0], variants[1]
	t.sample.Values[fewRoutesRate] = mean(few.rates)
	t.sample.Pairs[keptOfFewRoutes] = ratios(many.rates, few.rates)
	return nil
}

func (t trial) withRoutes(ctx context.Context, count int) (*variant, error) {
	const prefix = "/service%05d"
	const path = prefix + "/items/%05d"
	setup := proxies.Forward(t.static.Address)
	setup.Routes = nil
	for i := range count {
		setup.Routes = append(setup.Routes, proxies.Route{Prefix: fmt.Sprintf(prefix, i), Backend: setup.Backends[0].Name})
	}
	last := fmt.Sprintf(path, count-1, 0)
	v, err := t.startVariant(ctx, strconv.Itoa(count), setup, last)
	v.Load = load.Wrk{URL: v.server.URL(last), Connections: connections, PathPattern: path, Paths: manyRoutes, Prefixes: count}
	return v, err
}
