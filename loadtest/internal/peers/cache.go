package peers

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/proxies"
)

const (
	cachedReplies = 1000
	cachedPath    = "/cached/%d/%04d"
)

func cacheScenario() scenario {
	const floor = 1.0
	return scenario{
		workload: "cache", name: "cache", title: "Cache hits: 1 KiB replies", peers: []proxies.Kind{proxies.Nginx},
		method: fmt.Sprintf("wrk keeps %d connections busy on %s paths, each of which was fetched once beforehand. A run fails if the "+
			"origin counts any request after that. nginx has proxy_cache, with its files held open. %s",
			connections, humanize.Comma(cachedReplies), pairedMethod),
		target: "at least as many as nginx.",
		columns: []column{
			rateColumn,
			{metric: ratioToNginx, head: "× nginx (95%)", spread: true, limit: floor, floor: true},
			cpuColumn,
		},
		race: &race{enter: enterCache, conclude: checkHits},
	}
}

func enterCache(ctx context.Context, t trial) ([]*variant, error) {
	v, err := t.startCounted(ctx, func(upstream string) proxies.Setup {
		setup := proxies.Forward(upstream)
		setup.CacheDir = filepath.Join(t.scratch, filepath.Base(t.dir), "cache")
		return setup
	}, fmt.Sprintf(cachedPath, 0, 0), origin.Body(origin.SmallBytes))
	if err != nil {
		return nil, err
	}
	v.Load = load.Wrk{URL: v.server.URL("/"), Connections: connections, PathPattern: cachedPath, Paths: cachedReplies, Prefixes: 1}
	if err := t.fetchCached(ctx, v.server); err != nil {
		return []*variant{v}, err
	}
	return []*variant{v}, v.origin.mark(ctx)
}

// fetchCached asks for every path of the load, and checks each reply.
func (t trial) fetchCached(ctx context.Context, server proxies.Server) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(largeConnections)
	for i := range cachedReplies {
		group.Go(func() error {
			return t.client.Check(ctx, server.URL(fmt.Sprintf(cachedPath, 0, i)), origin.Body(origin.SmallBytes), 1, 1)
		})
	}
	return group.Wait()
}

func checkHits(ctx context.Context, t trial, variants []*variant) error {
	v := variants[0]
	if err := t.fetchCached(ctx, v.server); err != nil {
		return err
	}
	misses, err := v.origin.since(ctx)
	if err == nil && misses != 0 {
		err = fmt.Errorf("%d of %d requests reached the origin, so not all were hits", misses, v.requests+cachedReplies)
	}
	return err
}
