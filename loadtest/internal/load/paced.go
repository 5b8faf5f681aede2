package load

import (
	"context"
	"errors"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"
)

// maxInFlight bounds the connections opened against a server that has stopped answering.
const maxInFlight = 400

// Paced is an open-loop run: rate requests a second are sent whether or not earlier ones are answered.
// It turns this process's garbage collector off meanwhile, or its pauses would be charged to the server.
func Paced(ctx context.Context, url string, rate int, duration time.Duration) (Result, error) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(2 << 30))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))

	transport := &http.Transport{MaxIdleConnsPerHost: maxInFlight, DisableCompression: true}
	defer transport.CloseIdleConnections()
	attacker := vegeta.NewAttacker(
		vegeta.Client(&http.Client{Transport: transport, Timeout: requestTimeout}),
		vegeta.MaxWorkers(maxInFlight),
	)
	defer context.AfterFunc(ctx, func() { attacker.Stop() })()

	var result Result
	var latencies []time.Duration
	target := vegeta.NewStaticTargeter(vegeta.Target{Method: http.MethodGet, URL: url})
	start := time.Now()
	for hit := range attacker.Attack(target, vegeta.Rate{Freq: rate, Per: time.Second}, duration, "") {
		latencies = append(latencies, hit.Latency)
		if hit.Code != http.StatusOK || hit.Error != "" {
			result.Errors++
		}
	}
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	if len(latencies) == 0 {
		return Result{}, errors.New("no request was sent")
	}
	slices.Sort(latencies)
	result.Requests, result.Elapsed = int64(len(latencies)), time.Since(start)
	result.P50, result.P99 = Percentile(latencies, 50), Percentile(latencies, 99)
	return result, nil
}

// Percentile returns the nearest-rank percentile of a sorted list that is not empty.
func Percentile(sorted []time.Duration, percent int) time.Duration {
	return sorted[max(1, (len(sorted)*percent+99)/100)-1]
}
