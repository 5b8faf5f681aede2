package peers

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"tandem/loadtest/internal/load"
	"tandem/loadtest/internal/proxies"
	"tandem/loadtest/internal/report"
)

// spread is a metric over the rounds: its range or, for a paired metric, the interval of its median.
type spread struct {
	median, low, high float64
	confident         bool // low and high are a 95% confidence interval
	paired            bool
}

func spreadOf(samples []sample, m metric) (spread, bool) {
	var values, pairs []float64
	for _, s := range samples {
		if value, ok := s.Values[m]; ok {
			values = append(values, value)
		}
		pairs = append(pairs, s.Pairs[m]...)
	}
	values = append(values, pairs...)
	n := len(values)
	if n == 0 {
		return spread{}, false
	}
	slices.Sort(values)
	trim, confident := medianInterval(len(pairs))
	return spread{median: (values[(n-1)/2] + values[n/2]) / 2, low: values[trim], high: values[n-1-trim], confident: confident, paired: len(pairs) > 0}, true
}

// medianInterval returns how many of n sorted values to drop at each end, so that the rest span the true
// median with 95% confidence whatever their distribution (the sign test). Fewer than six cannot.
func medianInterval(n int) (trim int, ok bool) {
	logChance, tail := -float64(n)*math.Ln2, 0.0
	for k := 0; ; k++ {
		if tail += math.Exp(logChance); tail > 0.025 {
			return max(0, k-1), k > 0
		}
		logChance += math.Log(float64(n-k) / float64(k+1))
	}
}

// verdict holds the whole interval, or every round, against the limit.
func (c column) verdict(s spread) string {
	within, beyond := s.high <= c.limit, s.low > c.limit
	if c.floor {
		within, beyond = s.low >= c.limit, s.high < c.limit
	}
	switch {
	case s.paired && !s.confident:
	case within:
		return "met"
	case beyond:
		return "missed"
	}
	return "unclear"
}

func (c column) cell(samples []sample) string {
	s, ok := spreadOf(samples, c.metric)
	switch {
	case !ok:
		return "–"
	case c.metric == goroutines:
		return humanize.Commaf(s.high)
	}
	text := report.Number(s.median)
	if c.spread && s.low != s.high {
		text += fmt.Sprintf(" (%s to %s)", report.Number(s.low), report.Number(s.high))
	}
	if c.limit != 0 {
		verdict := c.verdict(s)
		if slices.ContainsFunc(samples, func(m sample) bool { return !m.clean() }) {
			verdict = "void"
		}
		text += " " + verdict
	}
	return text
}

func (r results) page(chosen []scenario, only []string) report.Page {
	kinds := proxies.Named(contenders, only)
	page := report.Page{
		Title: "Tandem beside its peers",
		Facts: []string{
			r.Command,
			fmt.Sprintf("%s on %s", r.Started.Format(time.DateOnly), r.Machine),
			fmt.Sprintf("Rounds: %d, with timed runs of %g s; memory is measured in the first of every three. "+
				"Figures are medians, with the lowest and highest round in brackets; "+
				"where a column says 95%%, they hold the median's confidence interval, or the range of fewer than six pairs.", r.Rounds, r.Seconds),
		},
		Sections: []report.Section{{Title: "Method", Text: []string{
			"Each proxy runs on one core, freshly started in each round, with upstream keep-alive and no access log; the gateway keeps its metrics. The load " +
				"generator and the origin use the other cores, over loopback. extended and fused are the gateway's two " +
				"engine models; tcp-relay is HAProxy copying bytes without reading HTTP, which is near the least a proxy can cost.",
			"The load generator may be the bottleneck, so the headline is requests for each second of CPU time, user and " +
				"system, that the proxy's processes used. Ratios are taken within a round.",
		}}},
	}
	if r.Stopped {
		page.Problems = append(page.Problems, "The run was stopped early, so rounds are missing.")
	}
	versions, missing := r.Describe()
	page.Facts, page.Problems = append(page.Facts, versions...), append(page.Problems, missing...)
	if slices.ContainsFunc(chosen, func(s scenario) bool { return s.secure }) {
		page.Facts = append(page.Facts, "TLS is "+load.Suite+" with one ECDSA P-256 certificate and no resumption. "+
			"A run that negotiates anything else is shown as failed.")
	}
	for _, name := range slices.Sorted(maps.Keys(r.Skipped)) {
		page.Problems = append(page.Problems, fmt.Sprintf("%s was not run: %s", name, r.Skipped[name]))
	}
	for _, s := range r.Samples {
		where := fmt.Sprintf("%s, %s, round %d", s.Contender, s.Scenario, s.Round)
		if s.Failure != "" {
			page.Problems = append(page.Problems, where+": "+s.Failure)
		} else if s.Errors > 0 {
			page.Problems = append(page.Problems, fmt.Sprintf("%s: %s requests failed", where, humanize.Comma(s.Errors)))
		}
	}
	for _, s := range chosen {
		page.Sections = append(page.Sections, r.section(s, kinds))
	}
	return page
}

func (r results) section(s scenario, kinds []proxies.Kind) report.Section {
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(k proxies.Kind) bool { return !s.suits(k) })
	section := report.Section{Title: s.title, Text: []string{s.method}, Target: s.target}
	section.Table.Head = []string{"proxy"}
	for _, c := range s.columns {
		section.Table.Head = append(section.Table.Head, c.head)
		if c.plot != "" {
			section.Charts = append(section.Charts, r.chart(s, c, kinds))
		}
	}
	section.Table.Head = append(section.Table.Head, "errors")
	for _, kind := range kinds {
		samples := r.samplesOf(s, kind)
		cells := []string{kind.Name}
		for _, c := range s.columns {
			cells = append(cells, c.heldTo(kind).cell(samples))
		}
		trouble := r.trouble(kind, samples)
		section.Table.Rows = append(section.Table.Rows, report.Row{Cells: append(cells, cmp.Or(trouble, "none")), Flawed: trouble != ""})
	}
	return section
}

func (r results) chart(s scenario, c column, kinds []proxies.Kind) report.Chart {
	var bars []report.Bar
	for _, kind := range kinds {
		samples := r.samplesOf(s, kind)
		bar := report.Bar{Name: kind.Name, Colour: colour(kind), Mark: c.limit, Label: r.trouble(kind, samples)}
		if value, ok := spreadOf(samples, c.metric); ok {
			bar.Value, bar.Low, bar.High, bar.Label = value.median, value.low, value.high, report.Number(value.median)
			if r.trouble(kind, samples) != "" {
				bar.Colour, bar.Label = report.Vermilion, bar.Label+" (errors)"
			}
		}
		bars = append(bars, bar)
	}
	return report.Bars{Title: c.head, Subtitle: c.plot, Groups: []report.Group{{Bars: bars}}}
}

func colour(kind proxies.Kind) report.Colour {
	switch {
	case kind.Model != "":
		return report.Blue
	case kind.Relay:
		return report.Silver
	}
	return report.Slate
}

func (r results) samplesOf(s scenario, kind proxies.Kind) []sample {
	return slices.DeleteFunc(slices.Clone(r.Samples), func(m sample) bool { return m.Scenario != s.name || m.Contender != kind.Name })
}

// trouble says in a few words why a row cannot be trusted, and is empty when it can.
func (r results) trouble(kind proxies.Kind, samples []sample) string {
	var requests, runs int64
	for _, s := range samples {
		requests += s.Errors
		if s.Failure != "" {
			runs++
		}
	}
	switch {
	case r.Missing[kind.Name] != "":
		return "not installed"
	case len(samples) == 0:
		return "not run"
	case runs > 0:
		return fmt.Sprintf("%d of %d runs failed", runs, len(samples))
	case requests > 0:
		return humanize.Comma(requests) + " failed requests"
	}
	return ""
}
