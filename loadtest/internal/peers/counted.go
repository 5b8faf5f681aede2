package peers

import (
	"context"
	"fmt"
	"path/filepath"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/proxies"
)

// ownOrigin is a static origin that only one variant calls, so its count of requests is that variant's.
type ownOrigin struct {
	proxies.StaticOrigin
	marked int64
}

// mark starts the count afresh.
func (o *ownOrigin) mark(ctx context.Context) (err error) {
	o.marked, err = o.Requests(ctx)
	return err
}

// since counts the requests between mark and this call, which may be made once for each mark.
func (o *ownOrigin) since(ctx context.Context) (int64, error) {
	const thisQuestion = 1
	now, err := o.Requests(ctx)
	return now - o.marked - thisQuestion, err
}

// startCounted starts a proxy in front of an origin of its own, and gives it the keepalive load on path.
func (t trial) startCounted(ctx context.Context, setup func(upstream string) proxies.Setup, path string, want []byte) (*variant, error) {
	upstream, err := proxies.StartStaticOrigin(ctx, filepath.Join(t.scratch, filepath.Base(t.dir)))
	if err != nil {
		return nil, fmt.Errorf("start the origin: %w", err)
	}
	server, err := t.startFor(ctx, setup(upstream.Address), path, want)
	if err != nil {
		upstream.Stop()
		return nil, err
	}
	wrk := load.Wrk{URL: server.URL(path), Connections: connections}
	return &variant{Player: load.Player{Load: wrk, Dir: t.dir}, server: server, origin: &ownOrigin{StaticOrigin: upstream}}, nil
}
