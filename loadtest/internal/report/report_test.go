package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const markup = `<script>a|b</script>`

func TestTextStaysTextInEveryFormat(t *testing.T) {
	dir := t.TempDir()
	page := Page{Title: markup, Facts: []string{markup}, Problems: []string{markup}, Sections: []Section{{
		Title: markup, Text: []string{markup},
		Table: Table{Head: []string{markup, "n"}, Rows: []Row{{Cells: []string{markup, "1"}}}},
		Charts: []Chart{
			Bars{Title: markup, Groups: []Group{{Name: markup, Bars: []Bar{{Name: markup, Label: markup, Value: 1}}}}},
			Lines{XLabel: markup, Series: []Series{{Name: markup}}},
		},
	}}}
	if err := Save(dir, page, 1); err != nil {
		t.Fatal(err)
	}
	for name, escaped := range map[string]string{"report.html": "&lt;script&gt;", "results.md": `| \<script>a\|b\</script> | 1 |`} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || strings.Contains(string(text), markup) || !strings.Contains(string(text), escaped) {
			t.Errorf("%s: %v\n%s", name, err, text)
		}
	}
}

func TestChartsAreWellFormedForAnyValues(t *testing.T) {
	for name, chart := range map[string]Chart{
		"no bars":       Bars{},
		"zero bar":      Bars{Groups: []Group{{Bars: []Bar{{}}}}},
		"negative bar":  Bars{Groups: []Group{{Bars: []Bar{{Value: -2, Low: -3, High: 1}}}}},
		"no lines":      Lines{},
		"flat at zero":  Lines{Series: []Series{{Points: []Point{{0, 0}, {1, 0}}}}},
		"two in a line": Beside{Bars{Title: "a & b"}, Lines{}},
	} {
		svg := SVG(chart)
		if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for _, bad := range []string{"NaN", "Inf", `width="-`, "%!"} {
			if strings.Contains(svg, bad) {
				t.Errorf("%s has %s:\n%s", name, bad, svg)
			}
		}
	}
}

func TestBarsAreProportionalFromZero(t *testing.T) {
	svg := SVG(Bars{Groups: []Group{{Bars: []Bar{{Value: 90}, {Value: 30}}}}})
	var drawn struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(svg), &drawn); err != nil {
		t.Fatal(err)
	}
	if bars := drawn.Rects[1:]; len(bars) != 2 || bars[0].Width != "270.0" || bars[1].Width != "90.0" {
		t.Errorf("got %v", bars)
	}
}

func TestTicksAreRoundAndCoverTheData(t *testing.T) {
	for top, want := range map[float64][]float64{0: {0, 1}, 15: {0, 5, 10, 15}, 51: {0, 20, 40, 60}, 890: {0, 200, 400, 600, 800, 1000}} {
		if got := ticks(top); !slices.Equal(got, want) {
			t.Errorf("ticks(%v) = %v, want %v", top, got, want)
		}
	}
}

func TestNumbersKeepThreeDigits(t *testing.T) {
	for value, want := range map[float64]string{0: "0", 0.854: "0.85", 9.999: "10.0", 99.99: "100", -12.34: "-12.3", 31830.4: "31,830"} {
		if got := Number(value); got != want {
			t.Errorf("Number(%v) = %q, want %q", value, got, want)
		}
	}
}
