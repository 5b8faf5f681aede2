package paper

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"tandem/loadtest/internal/baseline"
	"tandem/loadtest/internal/proxies"
	"tandem/loadtest/internal/report"
)

var colours = map[string]report.Colour{
	baseline.Classic:       report.Slate,
	baseline.SingleReactor: report.Purple,
	baseline.PooledReactor: report.Orange,
	baseline.MultiReactor:  report.Vermilion,
	proxies.Extended.Name:  report.Blue,
}

func (r results) page() report.Page {
	c := r.Conditions
	page := report.Page{
		Title: "Thread models in front of a slow upstream",
		Facts: []string{
			r.Command,
			fmt.Sprintf("%s on %s, JMeter %s", r.Started.Format(time.DateOnly), r.Machine, r.JMeter),
			fmt.Sprintf("Runs of %s with a ramp-up of %s. The upstream answers after %s, users give up after %s, and a baseline has %d threads.",
				c.Duration, c.RampUp, c.Delay, c.Timeout, c.Threads),
		},
		Sections: []report.Section{{
			Title: "Results",
			Text: []string{
				"Each user sends a request as soon as the last one has ended. extended is the gateway; the other models " +
					"hold a thread while they wait for the upstream.",
				fmt.Sprintf("By Little's law, users ÷ delay is the most that any proxy can sustain, and %d blocking threads allow at "+
					"most %s a second. Sustained counts the successful requests begun from %s to %s. Peak is the rate of successes in the "+
					"busiest %s. Times are those of successful requests.",
					c.Threads, report.Number(c.bound(c.Threads)), c.Timeout, c.Duration-c.Timeout, c.peakWindow()),
			},
			Charts: r.headline(),
			Table:  r.table(),
		}},
	}
	for _, run := range r.Runs {
		if problem := run.problem(); problem != "" {
			page.Problems = append(page.Problems, run.name()+": "+problem)
		}
	}
	overTime := report.Section{Title: "Over time", Text: []string{"Models that behave alike hide one another's lines."}}
	for _, runs := range r.byUsers() {
		overTime.Charts = append(overTime.Charts,
			timeline("Successes per second", runs, func(s *summary) []float64 { return s.Successes }),
			timeline("Failures per second", runs, func(s *summary) []float64 { return s.Failures }))
	}
	page.Sections = append(page.Sections, overTime, besideThePaper)
	return page
}

var besideThePaper = report.Section{Title: "Beside the paper", Text: []string{
	"Zhang Yumeng's paper on thread models for server-client application systems ran this experiment on Tomcat, for 15 minutes, " +
		"with a 10 s upstream, a 20 s timeout and 150 threads. It reports that the multi-reactor model failed 16.78% of " +
		"requests at 200 users and 96.26% at 500, and never passed 50 a second; and that the extended model failed none, " +
		"with a peak of 200 a second at 500 users. The rest of this section uses the paper's times.",
	"At 200 users, 150 threads give a mean wait of 13.3 s, which is inside the timeout. But users who start together move in " +
		"waves, and a third of the requests wait for nearly two delays. Those end just under or just over 20 s, depending on the " +
		"ramp-up and on small costs of the server, so this failure rate is not a property of the model. Compare p99 with the timeout.",
	"At 500 users, requests arrive at 25 a second or more and the threads finish 15. The queue soon holds more than 20 s of work, " +
		"and from then on the threads serve only users who have left. The successes all come at the start, so the failure rate " +
		"rises with the length of the run. The classic model differs: the users who got a thread keep it while their connection lasts.",
	"500 users who each wait 10 s cannot sustain more than 50 a second, so the paper's 200 is a peak. A peak shows how closely " +
		"the users started, and says little about the proxy.",
}}

// problem is what a reader must know beyond a baseline's timeouts.
func (r run) problem() string {
	switch s := r.Summary; {
	case s == nil:
		return r.Failure
	case r.broken():
		return fmt.Sprintf("the gateway failed %d requests", s.Failed)
	case s.Failed > s.TimedOut:
		return fmt.Sprintf("%d requests failed for another reason than a timeout; see %s.jtl", s.Failed-s.TimedOut, r.name())
	}
	return ""
}

// byUsers splits the runs, which are in order of their users.
func (r results) byUsers() [][]run {
	var groups [][]run
	for rest := r.Runs; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(other run) bool { return other.Users != rest[0].Users })
		if end < 0 {
			end = len(rest)
		}
		groups, rest = append(groups, rest[:end]), rest[end:]
	}
	return groups
}

func (r results) table() report.Table {
	table := report.Table{Head: []string{
		"model", "users", "requests", "failed", "sustained /s", "Little's bound /s", "peak /s", "with failures /s", "p50 s", "p99 s",
	}}
	for _, run := range r.Runs {
		cells := []string{run.Model, strconv.Itoa(run.Users)}
		if s := run.Summary; s == nil {
			cells = append(cells, "no result")
		} else {
			cells = append(cells, humanize.Comma(int64(s.Requests)), percent(s), report.Number(s.Sustained),
				report.Number(r.Conditions.bound(run.Users)), report.Number(s.Peak), report.Number(s.Throughput))
			if s.Failed < s.Requests {
				cells = append(cells, fmt.Sprintf("%.2f", s.P50), fmt.Sprintf("%.2f", s.P99))
			}
		}
		for len(cells) < len(table.Head) {
			cells = append(cells, "–")
		}
		table.Rows = append(table.Rows, report.Row{Cells: cells, Flawed: run.problem() != ""})
	}
	return table
}

// percent never rounds a failure away.
func percent(s *summary) string {
	if s.Failed == 0 {
		return "none"
	}
	return fmt.Sprintf("%.2f%%", max(s.failedPercent(), 0.01))
}

func (r results) headline() []report.Chart {
	c := r.Conditions
	rate := report.Bars{Title: "Successful requests per second, sustained", Subtitle: "the stroke is the most possible: users ÷ upstream delay"}
	failures := report.Bars{
		Title:    "Failed requests",
		Subtitle: fmt.Sprintf("%s upstream, %s timeout, %d threads, %s under JMeter", c.Delay, c.Timeout, c.Threads, c.Duration),
	}
	for _, runs := range r.byUsers() {
		name := fmt.Sprintf("%d users", runs[0].Users)
		rates, failed := report.Group{Name: name}, report.Group{Name: name}
		for _, run := range runs {
			rateBar := report.Bar{Name: run.Model, Colour: colours[run.Model], Label: "no result"}
			failedBar := rateBar
			if s := run.Summary; s != nil {
				rateBar.Value, rateBar.Label, rateBar.Mark = s.Sustained, report.Number(s.Sustained), c.bound(run.Users)
				failedBar.Value, failedBar.Label = s.failedPercent(), percent(s)
			}
			rates.Bars, failed.Bars = append(rates.Bars, rateBar), append(failed.Bars, failedBar)
		}
		rate.Groups, failures.Groups = append(rate.Groups, rates), append(failures.Groups, failed)
	}
	return []report.Chart{rate, failures}
}

func timeline(title string, runs []run, rates func(*summary) []float64) report.Chart {
	chart := report.Lines{Title: title, Subtitle: fmt.Sprintf("%d users", runs[0].Users), XLabel: "seconds"}
	for _, run := range runs {
		if run.Summary == nil {
			continue
		}
		series := report.Series{Name: run.Model, Colour: colours[run.Model]}
		for i, rate := range rates(run.Summary) {
			series.Points = append(series.Points, report.Point{X: (float64(i) + 0.5) * run.Summary.Step, Y: rate})
		}
		chart.Series = append(chart.Series, series)
	}
	return chart
}
