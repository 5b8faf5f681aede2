package paper

import (
	"slices"
	"time"

	"tandem/loadtest/internal/jmeter"
	"tandem/loadtest/internal/load"
)

// maxSteps bounds the points of a plot over time.
const maxSteps = 200

// summary is the figures of one run. Rates are per second.
type summary struct {
	Requests int `json:"requests"`
	Failed   int `json:"failed"`
	TimedOut int `json:"timedOut"` // of those that failed
	// Sustained counts the successes begun in the run's middle, which leaves out a timeout at each end.
	Sustained float64 `json:"sustainedSuccessesPerSecond"`
	// Peak is the most successes that ended within peakWindow.
	Peak float64 `json:"peakSuccessesPerSecond"`
	// Throughput is what JMeter's own summary calls so: it counts failures too.
	Throughput float64 `json:"samplesPerSecond"`
	// The percentiles are of the successes.
	P50 float64 `json:"p50Seconds"`
	P99 float64 `json:"p99Seconds"`

	// The rates at which requests ended in each step of the run.
	Step      float64   `json:"stepSeconds"`
	Successes []float64 `json:"successesPerSecond"`
	Failures  []float64 `json:"failuresPerSecond"`
}

func (s *summary) failedPercent() float64 { return 100 * float64(s.Failed) / float64(s.Requests) }

// peakWindow is one second at the paper's delay, and shrinks with the delay.
func (c Conditions) peakWindow() time.Duration { return c.Delay / 10 }

// bound is Little's law: n requests at once, each taking the delay, cannot end faster than this.
func (c Conditions) bound(n int) float64 { return float64(n) / c.Delay.Seconds() }

func summarise(samples []jmeter.Sample, c Conditions) *summary {
	// Successes come in waves a delay apart and failures a timeout apart. A shorter step would plot a saw.
	step := c.Delay * max(c.Timeout/c.Delay, 1+c.Duration/c.Delay/maxSteps)
	steps := int(c.Duration / step)
	s := &summary{Requests: len(samples), Step: step.Seconds(), Successes: make([]float64, steps), Failures: make([]float64, steps)}

	from, to := c.Timeout, c.Duration-c.Timeout
	var ends, latencies []time.Duration
	var last time.Duration
	steady := 0
	for _, sample := range samples {
		last = max(last, sample.End())
		rates := s.Successes
		if sample.Success {
			ends, latencies = append(ends, sample.End()), append(latencies, sample.Elapsed)
			if from <= sample.Start && sample.Start < to {
				steady++
			}
		} else {
			rates = s.Failures
			s.Failed++
			if sample.TimedOut() {
				s.TimedOut++
			}
		}
		if at := int(sample.End() / step); at < steps {
			rates[at]++
		}
	}
	for at := range steps {
		s.Successes[at] /= s.Step
		s.Failures[at] /= s.Step
	}
	s.Sustained = float64(steady) / (to - from).Seconds()
	s.Throughput = float64(len(samples)) / max(last, time.Millisecond).Seconds()
	s.Peak = float64(mostWithin(ends, c.peakWindow())) / c.peakWindow().Seconds()
	if len(latencies) > 0 {
		slices.Sort(latencies)
		s.P50, s.P99 = load.Percentile(latencies, 50).Seconds(), load.Percentile(latencies, 99).Seconds()
	}
	return s
}

// mostWithin slides a window over the times, so the count does not depend on where the seconds begin.
func mostWithin(times []time.Duration, window time.Duration) int {
	slices.Sort(times)
	most, first := 0, 0
	for i, at := range times {
		for at-times[first] >= window {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}
