package resilience

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/proxies"
)

func TestGoodputCountsGoodRepliesThatArriveInTheMeasuredTime(t *testing.T) {
	const ms = time.Millisecond
	s := summarise("clients", []load.Outcome{
		{Due: 100 * ms, Latency: 100 * ms}, // all in the warm-up
		{Due: 900 * ms, Latency: 200 * ms}, // arrives after it
		{Due: 1500 * ms, Latency: 300 * ms},
		{Due: 2000 * ms, Latency: 1 * ms, Failure: "503"},  // fails fast
		{Due: 2900 * ms, Latency: 500 * ms, Late: 20 * ms}, // arrives after the end
	}, window{from: time.Second, until: 3 * time.Second})
	if s.Goodput != 1 || math.Abs(s.WholeGoodput-1) > 1e-9 || s.Sent != 3 || s.failures() != "1 × 503" || s.LateMillis != 20 {
		t.Errorf("got %+v", s)
	}
	if s.Millis[0] != 300 || s.Millis[50] != 500 || s.Millis[99] != milliseconds(clientTimeout) {
		t.Errorf("a failure must count as the timeout: %v", s.Millis)
	}
}

func TestEachTargetIsMetAtItsLimitAndMissedPastIt(t *testing.T) {
	seen := func(failed int, p99, goodput float64) run {
		s := summary{Failed: failed, Goodput: goodput, Millis: slices.Repeat([]float64{p99}, 101)}
		return run{Streams: []summary{s, {}}, Requests: 100, Calls: 110}
	}
	unhedged, costly, lostPut := seen(0, 400, 0), seen(0, 40, 0), seen(0, 0, 0)
	unhedged.Verdict, costly.Calls, lostPut.Streams[1].Failed = baseline, 111, 1
	tailed := findings{scenario: tail(), Runs: []run{unhedged}}
	alone := func(goodput float64) findings {
		return findings{scenario: overload(), Direct: []level{{Goodput: 1}, {Goodput: goodput}}}
	}
	for name, c := range map[string]struct {
		before findings
		run    run
		want   verdict
	}{
		"light tenant served":       {findings{scenario: flood()}, seen(0, 300, 0), met},
		"light tenant slow":         {findings{scenario: flood()}, seen(0, 301, 0), missed},
		"light tenant loses one":    {findings{scenario: flood()}, seen(1, 100, 0), missed},
		"90% of the best":           {alone(210), seen(9, 0, 189), met},
		"less":                      {alone(210), seen(9, 0, 188), missed},
		"best measured while busy":  {alone(100), seen(9, 0, 179), missed},
		"fivefold for a tenth more": {tailed, seen(0, 80, 0), met},
		"less than fivefold":        {tailed, seen(0, 81, 0), missed},
		"too many calls":            {tailed, costly, missed},
		"none lost":                 {findings{scenario: kill()}, seen(0, 0, 0), met},
		"a GET lost":                {findings{scenario: kill()}, seen(1, 0, 0), missed},
		"a PUT lost":                {findings{scenario: kill()}, lostPut, missed},
	} {
		if got := c.before.judged(c.run, nil).Verdict; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestOnlyTheGatewaysMissesAndFailuresAreErrors(t *testing.T) {
	gateway := entrant{kind: proxies.Fused}
	found := findings{Name: "kill", Runs: []run{
		{Name: "nginx", entrant: entrant{kind: proxies.Nginx}, Verdict: missed},
		{Name: "good", entrant: gateway, Verdict: met},
		{Name: "bad", entrant: gateway, Verdict: missed},
		findings{}.judged(run{Name: "crashed", entrant: gateway}, errors.New("it ended")),
	}}
	if got := (results{Scenarios: []findings{found}}).missedByGateway(); !slices.Equal(got, []string{"kill (bad)", "kill (crashed)"}) {
		t.Errorf("got %q", got)
	}
}
