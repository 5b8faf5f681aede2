package resilience

import (
	"context"
	"time"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/proxies"
	"tandem/loadtest/internal/report"
)

const (
	clientTimeout = 2 * time.Second
	// queueTimeout is how long the gateway and HAProxy let a request wait, which leaves it time to be served.
	queueTimeout = clientTimeout / 2
)

// scenario is one kind of trouble, and the target that a proxy should meet under it.
type scenario struct {
	name, title string
	method      []string
	target      string

	// learns gives each proxy an unmeasured warm-up, under the same load.
	learns bool
	// relative marks a target that is set by the baseline, which runs first.
	relative  bool
	calibrate func(ctx context.Context, length time.Duration) ([]level, error)
	upstream  func(ctx context.Context, dir string) (upstream, error)
	streams   []load.Stream
	entrants  []entrant

	meets  func(findings, run) bool
	head   []string
	cells  func(findings, run) []string
	charts func(findings) []report.Chart
}

func scenarios() []scenario { return []scenario{flood(), overload(), tail(), kill()} }

// Scenarios lists the names that Options.Scenarios accepts.
func Scenarios() []string {
	var names []string
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	return names
}

// entrant is a proxy with the settings it brings to a scenario.
type entrant struct {
	name   string
	kind   proxies.Kind
	tuning proxies.Tuning
	colour report.Colour
	// baseline marks the gateway without the feature under test. It runs on whichever model was chosen.
	baseline bool
}

func (e entrant) runsOn(p proxies.Program) bool {
	return p.Name == e.kind.Name || e.baseline && p.Model != ""
}

// lineUp is both gateway models, HAProxy with each of its settings, and nginx with none.
func lineUp(gateway, haproxy proxies.Tuning, moreHAProxy ...entrant) []entrant {
	entrants := []entrant{
		{name: proxies.Extended.Name, kind: proxies.Extended, tuning: gateway, colour: report.Blue},
		{name: proxies.Fused.Name, kind: proxies.Fused, tuning: gateway, colour: report.Sky},
		{name: proxies.HAProxy.Name, kind: proxies.HAProxy, tuning: haproxy, colour: report.Orange},
	}
	for _, e := range moreHAProxy {
		e.kind, e.colour = proxies.HAProxy, report.Purple
		entrants = append(entrants, e)
	}
	return append(entrants, entrant{name: proxies.Nginx.Name, kind: proxies.Nginx, colour: report.Green})
}

// upstream is a fresh set of endpoints for one run. It has either a cluster or a strike.
type upstream struct {
	addresses []string
	stop      func()
	cluster   *origin.Cluster
	strike    func() error // called a third of the way through the run
}

// modelled serves the endpoints in this process.
func modelled(endpoints int, model func() origin.Model) func(context.Context, string) (upstream, error) {
	return func(context.Context, string) (upstream, error) {
		cluster, err := origin.ListenCluster(endpoints, model())
		if err != nil {
			return upstream{}, err
		}
		return upstream{addresses: cluster.Addresses, stop: cluster.Close, cluster: cluster}, nil
	}
}
