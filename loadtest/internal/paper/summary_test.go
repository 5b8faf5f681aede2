package paper

import (
	"slices"
	"testing"
	"time"

	"tandem/loadtest/internal/jmeter"
)

// waves is users who start spacing apart and always get their reply after the delay.
func waves(c Conditions, users int, spacing time.Duration) []jmeter.Sample {
	var samples []jmeter.Sample
	for user := range users {
		for start := time.Duration(user) * spacing; start < c.Duration; start += c.Delay {
			samples = append(samples, jmeter.Sample{Start: start, Elapsed: c.Delay, Success: true})
		}
	}
	return samples
}

func TestThePeakDependsOnTheRampUpAndTheSustainedRateDoesNot(t *testing.T) {
	c := Full()
	for spacing, peak := range map[time.Duration]float64{0: 500, 5 * time.Millisecond: 200, 20 * time.Millisecond: 50} {
		s := summarise(waves(c, 500, spacing), c)
		if s.Peak != peak || s.Sustained != 50 || s.Sustained != c.bound(500) || s.Failed != 0 || s.P99 != 10 {
			t.Errorf("users %s apart: peak %v, sustained %v, failed %d, p99 %v", spacing, s.Peak, s.Sustained, s.Failed, s.P99)
		}
	}
}

func TestEarlySuccessesAndFailuresAreNotSustained(t *testing.T) {
	c := Conditions{Duration: 5 * time.Second, Delay: time.Second, Timeout: 2 * time.Second}
	s := summarise([]jmeter.Sample{
		{Start: 0, Elapsed: time.Second, Success: true},
		{Start: time.Second, Elapsed: 2 * time.Second, Code: "Non HTTP response code: java.net.SocketTimeoutException"},
		{Start: 2 * time.Second, Elapsed: time.Second, Code: "502"},
		{Start: 4 * time.Second, Elapsed: 4 * time.Second, Code: "Non HTTP response code: org.apache.http.conn.ConnectTimeoutException"},
	}, c)
	if s.failedPercent() != 75 || s.TimedOut != 2 || s.Sustained != 0 || s.Throughput != 0.5 || s.P99 != 1 {
		t.Errorf("got %+v", s)
	}
	if !slices.Equal(s.Successes, []float64{0.5, 0}) || !slices.Equal(s.Failures, []float64{0, 1}) {
		t.Errorf("over time: %v and %v", s.Successes, s.Failures)
	}
}

func TestOnlyABaselinesTimeoutsAreNoProblem(t *testing.T) {
	timeouts := &summary{Requests: 9, Failed: 2, TimedOut: 2}
	for _, c := range []struct {
		run     run
		problem bool
	}{
		{run{Model: "multi-reactor", Summary: timeouts}, false},
		{run{Model: "multi-reactor", Summary: &summary{Requests: 9, Failed: 2, TimedOut: 1}}, true},
		{run{Model: "multi-reactor", Failure: "it crashed"}, true},
		{run{Model: "extended", Summary: timeouts}, true},
		{run{Model: "extended", Summary: &summary{Requests: 9}}, false},
	} {
		page := results{Conditions: Quick(), Runs: []run{c.run}}.page()
		if len(page.Problems) > 0 != c.problem || page.Sections[0].Table.Rows[0].Flawed != c.problem {
			t.Errorf("%+v: problems %q", c.run, page.Problems)
		}
	}
}
