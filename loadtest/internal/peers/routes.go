package peers

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"tandem/loadtest/internal/proxies"
)

const fewRoutes, manyRoutes = 10, 10000

func routesScenario() scenario {
	return scenario{
		workload: "routes", name: "routes", title: fmt.Sprintf("%d against %s routes", fewRoutes, humanize.Comma(manyRoutes)),
		method: fmt.Sprintf("Each route is a path prefix. wrk does the same work for both tables: it sends %s different paths, "+
			"spread evenly over the routes. %s", humanize.Comma(manyRoutes), pairedMethod),
		routed: true,
		columns: []column{
			{metric: perCPUSecond, head: "requests per CPU-second, many routes", spread: true, plot: higher},
			{metric: fewRoutesRate, head: "the same, few routes", spread: true},
			{metric: keptOfFewRoutes, head: "many ÷ few (95%)", spread: true, plot: higher},
			{metric: startSeconds, head: "seconds to start and warm up"},
		},
		measure: routeTables,
	}
}

func routeTables(ctx context.Context, t trial) error {
	few, err := t.withRoutes(ctx, fewRoutes)
	if err != nil {
		return err
	}
	defer few.server.Stop()
	began := time.Now()
	many, err := t.withRoutes(ctx, manyRoutes)
	if err != nil {
		return err
	}
	defer many.server.Stop()
	t.sample.Values[startSeconds] = time.Since(began).Seconds()

	if err := t.compare(ctx, few, many); err != nil {
		return err
	}
	t.sample.Values[perCPUSecond], t.sample.Values[fewRoutesRate] = many.meanRate(), few.meanRate()
	t.sample.Pairs[keptOfFewRoutes] = many.ratiosTo(few)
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
	v, err := t.startVariant(ctx, strconv.Itoa(count), setup, fmt.Sprintf(path, count-1, 0))
	v.Wrk.PathPattern, v.Wrk.Paths, v.Wrk.Prefixes = path, manyRoutes, count
	return v, err
}
