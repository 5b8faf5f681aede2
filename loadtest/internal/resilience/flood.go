package resilience

import (
	"fmt"
	"time"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/proxies"
	"tandem/loadtest/internal/report"
)

// haproxyQueue keeps limit requests at the server, and drops from the queue those that are too old or
// whose client has gone.
func haproxyQueue(limit int, more ...string) proxies.Tuning {
	return proxies.Tuning{
		Backend: append([]string{fmt.Sprintf("timeout queue %s", queueTimeout), "option abortonclose"}, more...),
		Server:  fmt.Sprintf("maxconn %d", limit),
	}
}

func flood() scenario {
	const (
		workers   = 8
		service   = 100 * time.Millisecond
		capacity  = float64(workers * time.Second / service)
		lightRate = capacity / 4
		bound     = 3 * service

		light, heavy = 0, 1
	)
	return scenario{
		name: "flood", title: "One tenant floods",
		method: []string{
			fmt.Sprintf("The upstream has %d workers and takes %s for a request, so it can serve %g a second; other requests wait "+
				"for a worker in order. One tenant sends %g a second and another %g, from a cold start.",
				workers, service, capacity, 10*capacity, lightRate),
			"The gateway and HAProxy are both told the number of workers, and neither is told which tenant is the light one. " +
				"haproxy ranks its queue by how many requests each tenant has open; haproxy-fifo is its maxconn queue alone.",
		},
		target:   fmt.Sprintf("the light tenant loses nothing, and its p99 is within 3× the service time, %s.", bound),
		upstream: modelled(1, func() origin.Model { return origin.Workers(workers, origin.Jittered(service, 0, 0)) }),
		streams: []load.Stream{
			light: {Name: "light", Rate: lightRate, Path: "/"},
			heavy: {Name: "heavy", Rate: 10 * capacity, Path: "/"},
		},
		entrants: lineUp(
			proxies.Tuning{Backend: []string{
				fmt.Sprintf(`concurrency: {max: %d, queueTimeout: %s, fairBy: "{header.X-Tenant}"}`, workers, queueTimeout),
			}},
			haproxyQueue(workers,
				"stick-table type string len 64 size 100k expire 1m store conn_cur",
				"http-request track-sc0 req.hdr(X-Tenant)",
				"http-request set-priority-class sc0_conn_cur"),
			entrant{name: "haproxy-fifo", tuning: haproxyQueue(workers)},
		),
		meets: func(_ findings, r run) bool {
			return r.Streams[light].Failed == 0 && r.Streams[light].Millis[99] <= milliseconds(bound)
		},
		head: []string{"light: sent", "light: failed", "light: p50 ms", "light: p99 ms", "light: good/s", "heavy: good/s", "open at upstream"},
		cells: func(_ findings, r run) []string {
			l := r.Streams[light]
			return append([]string{count(l.Sent), l.failures()},
				numbers(l.Millis[50], l.Millis[99], l.Goodput, r.Streams[heavy].Goodput, r.MedianOpen)...)
		},
		charts: func(f findings) []report.Chart {
			return []report.Chart{
				f.bars("The light tenant's p99, ms", "lower is better; the stroke is the target", milliseconds(bound),
					func(r run) float64 { return r.Streams[light].Millis[99] }),
				f.bars("The light tenant's failures, %", "lower is better", 0,
					func(r run) float64 { return 100 * float64(r.Streams[light].Failed) / float64(r.Streams[light].Sent) }),
				f.percentiles("The light tenant's latency, ms", light),
				f.goodput("The light tenant's good replies a second", light),
			}
		},
	}
}
