package resilience

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tandem/loadtest/internal/proxies"
	"tandem/loadtest/internal/report"
)

// lateLimit is how far behind the generator may fall, at its p99, before a run is called disturbed.
const lateLimit = 10 * time.Millisecond

func (r results) page() report.Page {
	versions, missing := r.Describe()
	page := report.Page{
		Title: "Tandem in front of upstreams in trouble",
		Facts: append([]string{
			r.Command,
			fmt.Sprintf("%s on %s", r.Started.Format(time.DateOnly), r.Machine),
			fmt.Sprintf("Each run is measured for %g s.", r.Seconds),
		}, versions...),
		Problems: missing,
		Sections: []report.Section{r.overview()},
	}
	if r.Stopped {
		page.Problems = append(page.Problems, "The run was stopped early, so results are missing.")
	}
	for _, found := range r.Scenarios {
		page.Sections = append(page.Sections, found.section())
		for _, run := range found.Runs {
			if problem := run.problem(); problem != "" {
				page.Problems = append(page.Problems, fmt.Sprintf("%s, %s: %s", found.Name, run.Name, problem))
			}
		}
	}
	return page
}

func (r run) problem() string {
	late := 0.0
	for _, s := range r.Streams {
		late = max(late, s.LateMillis)
	}
	if r.Failure == "" && late > milliseconds(lateLimit) {
		return fmt.Sprintf("the machine was busy; 1%% of requests left %s ms late or more", report.Number(late))
	}
	return r.Failure
}

func (r results) overview() report.Section {
	section := report.Section{
		Title: "Targets",
		Text: []string{
			fmt.Sprintf("Each run has a fresh proxy and a fresh upstream, and the same random arrivals, which do not wait for replies. "+
				"A good reply is a 200 with the right body within the client's timeout of %s. Latency counts from when a request "+
				"was due, and one that fails counts as the timeout. Service times of the modelled upstreams vary by a fifth either "+
				"way, and they drop a request as soon as its connection closes.", clientTimeout),
			"extended and fused are the gateway's two engine models. HAProxy is tuned for each scenario, as listed under its table; " +
				"nginx is a plain keep-alive proxy throughout.",
		},
	}
	names := slices.DeleteFunc(Contenders(), func(name string) bool {
		return !slices.ContainsFunc(r.Programs, func(p proxies.Program) bool { return p.Name == name })
	})
	section.Table.Head = append([]string{"scenario"}, names...)
	for _, found := range r.Scenarios {
		cells := []string{found.scenario.title}
		for _, name := range names {
			result := notRun
			if i := slices.IndexFunc(found.Runs, func(r run) bool { return r.Name == name }); i >= 0 {
				result = found.Runs[i].Verdict
			}
			cells = append(cells, string(result))
		}
		section.Table.Rows = append(section.Table.Rows, report.Row{Cells: cells})
	}
	return section
}

func (f findings) section() report.Section {
	s := f.scenario
	section := report.Section{Title: s.title, Text: s.method, Target: s.target}
	if s.learns {
		section.Text = append(slices.Clone(s.method), "A warm-up under the same load, 30% as long as the measured time, comes first. Plots over time include it.")
	}
	section.Table.Head = slices.Concat([]string{"proxy"}, s.head, []string{"target"})
	for _, r := range f.Runs {
		cells := slices.Repeat([]string{"–"}, len(s.head))
		if r.Verdict != notRun {
			cells = s.cells(f, r)
		}
		section.Table.Rows = append(section.Table.Rows, report.Row{
			Cells:  slices.Concat([]string{r.Name}, cells, []string{string(r.Verdict)}),
			Flawed: r.Verdict == missed || r.Verdict == notRun,
		})
		tuning := r.entrant.tuning
		lines := slices.Concat(tuning.Backend, tuning.Route)
		if tuning.Server != "" {
			lines = append(lines, "server … "+tuning.Server)
		}
		if len(lines) > 0 {
			section.Settings = append(section.Settings, report.Setting{Name: r.Name, Lines: lines})
		}
	}
	if len(f.measured()) > 0 {
		section.Charts = s.charts(f)
	}
	return section
}

func (f findings) measured() []run {
	return slices.DeleteFunc(slices.Clone(f.Runs), func(r run) bool { return r.Verdict == notRun })
}

func (f findings) bars(title, subtitle string, target float64, value func(run) float64) report.Chart {
	var bars []report.Bar
	for _, r := range f.measured() {
		v := value(r)
		bars = append(bars, report.Bar{Name: r.Name, Value: v, Label: report.Number(v), Mark: target, Colour: r.entrant.colour})
	}
	return report.Bars{Title: title, Subtitle: subtitle, Groups: []report.Group{{Bars: bars}}}
}

func (f findings) lines(title, subtitle, xLabel string, points func(run) []report.Point) report.Chart {
	chart := report.Lines{Title: title, Subtitle: subtitle, XLabel: xLabel}
	for _, r := range f.measured() {
		chart.Series = append(chart.Series, report.Series{Name: r.Name, Colour: r.entrant.colour, Points: points(r)})
	}
	return chart
}

func (f findings) goodput(title string, stream int) report.Chart {
	return f.lines(title, "higher is better", "seconds", func(r run) (points []report.Point) {
		for _, part := range r.Streams[stream].Timeline {
			points = append(points, report.Point{X: part.At, Y: part.Goodput})
		}
		return points
	})
}

func (f findings) percentiles(title string, stream int) report.Chart {
	return f.lines(title, "up to p99; a failure counts as the client's timeout", "percentile", func(r run) (points []report.Point) {
		for percent, millis := range r.Streams[stream].Millis[:100] {
			points = append(points, report.Point{X: float64(percent), Y: millis})
		}
		return points
	})
}

// failures is the count of failed requests, with their reasons.
func (s summary) failures() string {
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(s.Failures)) {
		reasons = append(reasons, fmt.Sprintf("%s × %s", count(s.Failures[reason]), reason))
	}
	if len(reasons) == 0 {
		return "0"
	}
	return strings.Join(reasons, ", ")
}

func count(n int) string { return humanize.Comma(int64(n)) }

func numbers(values ...float64) []string {
	var cells []string
	for _, value := range values {
		cells = append(cells, report.Number(value))
	}
	return cells
}
