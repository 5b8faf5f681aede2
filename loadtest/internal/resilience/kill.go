package resilience

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/process"
	"tandem/loadtest/internal/proxies"
	"tandem/loadtest/internal/report"
)

func kill() scenario {
	const (
		service          = 100 * time.Millisecond
		getRate, putRate = 200, 100

		get, put = 0, 1
	)
	failed := func(r run) int { return r.Streams[get].Failed + r.Streams[put].Failed }
	return scenario{
		name: "kill", title: "One of three endpoints is killed",
		method: []string{
			fmt.Sprintf("Three processes take %s for a request. Clients send %d GETs a second, and %d PUTs whose 1 KiB body must come back. "+
				"A third of the way through, one process gets SIGKILL, with about %g requests open. Clients never resend.",
				service, getRate, putRate, (getRate+putRate)*service.Seconds()/3),
			"The gateway and HAProxy retry, probe and eject. nginx tries the next server by default.",
		},
		target:   "no request fails.",
		upstream: func(ctx context.Context, dir string) (upstream, error) { return mortal(ctx, dir, service) },
		streams: []load.Stream{
			get: {Name: "get", Rate: getRate, Path: "/slow"},
			put: {Name: "put", Rate: putRate, Path: "/slow/echo", Put: true},
		},
		entrants: lineUp(
			proxies.Tuning{Backend: []string{"health: {path: /fast, interval: 1s}", "eject: {}"}, Route: []string{"retry: {}"}},
			proxies.Tuning{
				Backend: []string{
					"option httpchk GET /fast", "option http-buffer-request", "retries 3", "retry-on all-retryable-errors", "option redispatch 1",
				},
				Server: "check inter 1s fall 2 observe layer4 error-limit 3 on-error mark-down",
			},
		),
		meets: func(_ findings, r run) bool { return failed(r) == 0 },
		head:  []string{"sent", "GETs failed", "PUTs failed", "GET p99 ms", "slowest ms"},
		cells: func(_ findings, r run) []string {
			g, p := r.Streams[get], r.Streams[put]
			return append([]string{count(r.Requests), g.failures(), p.failures()},
				numbers(g.Millis[99], max(g.Millis[100], p.Millis[100]))...)
		},
		charts: func(f findings) []report.Chart {
			return []report.Chart{
				f.bars("Failed requests", "the target is none", 0, func(r run) float64 { return float64(failed(r)) }),
				f.lines("The slowest request, ms", "a retry shows as a peak, a failure as the client's timeout", "seconds",
					func(r run) (points []report.Point) {
						for i, part := range r.Streams[get].Timeline {
							points = append(points, report.Point{X: part.At, Y: max(part.SlowestMillis, r.Streams[put].Timeline[i].SlowestMillis)})
						}
						return points
					}),
			}
		},
	}
}

// mortal serves three endpoints from processes of their own, as this program's origin command.
func mortal(ctx context.Context, dir string, delay time.Duration) (upstream, error) {
	self, err := os.Executable()
	if err != nil {
		return upstream{}, err
	}
	var running []*process.Process
	up := upstream{
		stop: func() {
			for _, p := range running {
				p.Stop()
			}
		},
		strike: func() error {
			defer running[0].Kill()
			return running[0].Exited()
		},
	}
	for i := range 3 {
		address, err := process.FreeAddress()
		var p *process.Process
		if err == nil {
			p, err = process.Serve(ctx, process.Spec{
				Command: []string{self, "origin", "--listen", address, "--delay", delay.String()},
				Log:     filepath.Join(dir, fmt.Sprintf("origin-%d.log", i)),
			}, address)
		}
		if err != nil {
			up.stop()
			return upstream{}, err
		}
		running, up.addresses = append(running, p), append(up.addresses, address)
	}
	return up, nil
}
