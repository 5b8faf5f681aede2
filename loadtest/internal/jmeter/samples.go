package jmeter

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Sample is one request as JMeter saw it.
type Sample struct {
	Label   string
	Start   time.Duration // since the run's first request
	Elapsed time.Duration
	Success bool
	Code    string // the status, or the exception in place of one
}

// End is when the request was answered or given up.
func (s Sample) End() time.Duration { return s.Start + s.Elapsed }

// TimedOut reports whether JMeter gave up waiting, for the connection or for the reply.
func (s Sample) TimedOut() bool { return strings.HasSuffix(s.Code, "TimeoutException") }

// readSamples reads JMeter's CSV, which must hold a sample, and returns them in order of their start.
func readSamples(r io.Reader) ([]Sample, error) {
	table := csv.NewReader(r)
	table.ReuseRecord = true
	header, err := table.Read()
	if err != nil {
		return nil, fmt.Errorf("no header: %w", err)
	}
	column := map[string]int{}
	for _, name := range []string{"timeStamp", "elapsed", "label", "success", "responseCode"} {
		if column[name] = slices.Index(header, name); column[name] < 0 {
			return nil, fmt.Errorf("no column %s", name)
		}
	}

	var samples []Sample
	for {
		row, err := table.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		start, startErr := strconv.ParseInt(row[column["timeStamp"]], 10, 64)
		elapsed, elapsedErr := strconv.ParseInt(row[column["elapsed"]], 10, 64)
		success, successErr := strconv.ParseBool(row[column["success"]])
		if err := errors.Join(startErr, elapsedErr, successErr); err != nil {
			line, _ := table.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		samples = append(samples, Sample{
			Label: strings.Clone(row[column["label"]]), Code: strings.Clone(row[column["responseCode"]]), Success: success,
			Start: time.Duration(start) * time.Millisecond, Elapsed: time.Duration(elapsed) * time.Millisecond,
		})
	}
	if len(samples) == 0 {
		return nil, errors.New("no samples")
	}
	slices.SortStableFunc(samples, func(a, b Sample) int { return cmp.Compare(a.Start, b.Start) })
	first := samples[0].Start
	for i := range samples {
		samples[i].Start -= first
	}
	return samples, nil
}
