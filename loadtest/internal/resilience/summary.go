package resilience

import (
	"slices"
	"time"

	"tandem/loadtest/internal/load"
)

// steps is how many parts of a run are plotted.
const steps = 20

// summary is what one stream's clients saw. Its counts and times are of the requests due after the warm-up.
type summary struct {
	Name     string               `json:"name"`
	Sent     int                  `json:"sent"`
	Failed   int                  `json:"failed"`
	Failures map[load.Failure]int `json:"failures,omitempty"`
	// Goodput counts the good replies that arrived in the measured time, so a queue that drains after the
	// load has ended adds nothing.
	Goodput      float64 `json:"goodputPerSecond"`
	WholeGoodput float64 `json:"goodputPerSecondWithWarmUp"`
	// Millis is the latency at each percentile from 0 to 100. A request that failed counts as the client's
	// timeout, so failing fast does not improve it.
	Millis     []float64 `json:"latencyMillisecondsByPercentile"`
	LateMillis float64   `json:"generatorP99LateMilliseconds"`
	Timeline   []step    `json:"timeline"`
}

// step is the requests that ended in one part of the run.
type step struct {
	At            float64 `json:"endSeconds"`
	Goodput       float64 `json:"goodputPerSecond"`
	SlowestMillis float64 `json:"slowestMilliseconds"`
}

func summarise(name string, outcomes []load.Outcome, measured window) summary {
	s := summary{Name: name, Failures: map[load.Failure]int{}, Timeline: make([]step, steps), Millis: make([]float64, 101)}
	width := measured.until / steps
	for i := range s.Timeline {
		s.Timeline[i].At = (time.Duration(i+1) * width).Seconds()
	}
	var latencies, late []time.Duration
	for _, o := range outcomes {
		ended, good, latency := o.Due+o.Latency, o.Failure == "", o.Latency
		if !good {
			latency = clientTimeout
		}
		if ended < steps*width {
			part := &s.Timeline[ended/width]
			part.SlowestMillis = max(part.SlowestMillis, milliseconds(latency))
			if good {
				part.Goodput += 1 / width.Seconds()
				s.WholeGoodput += 1 / measured.until.Seconds()
			}
			if good && ended >= measured.from {
				s.Goodput += 1 / (measured.until - measured.from).Seconds()
			}
		}
		if o.Due < measured.from {
			continue
		}
		latencies, late = append(latencies, latency), append(late, o.Late)
		if !good {
			s.Failed++
			s.Failures[o.Failure]++
		}
	}
	if s.Sent = len(latencies); s.Sent == 0 {
		return s
	}
	slices.Sort(latencies)
	slices.Sort(late)
	for percent := range s.Millis {
		s.Millis[percent] = milliseconds(load.Percentile(latencies, percent))
	}
	s.LateMillis = milliseconds(load.Percentile(late, 99))
	return s
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
