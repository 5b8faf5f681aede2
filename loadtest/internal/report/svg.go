package report

import (
	"fmt"
	"html"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Colour is a fill or stroke.
type Colour string

// The palette is Okabe and Ito's, which colour-blind readers can tell apart, with two greys.
const (
	Blue      Colour = "#0072b2"
	Sky       Colour = "#56b4e9"
	Vermilion Colour = "#d55e00"
	Orange    Colour = "#e69f00"
	Green     Colour = "#009e73"
	Purple    Colour = "#cc79a7"
	Slate     Colour = "#7b8794"
	Silver    Colour = "#c3cad1"

	ink  Colour = "#1f2933"
	grid Colour = "#e4e7eb"
)

const chartWidth = 480

// Chart is a plot: Bars, Lines or Beside.
type Chart interface {
	// draw paints from the top left corner and returns the size it took.
	draw(c *canvas) (width, height float64)
}

// SVG returns the chart as a document of its own, which may also be placed inside HTML. It has a white
// ground, so it reads the same on a dark page.
func SVG(chart Chart) string {
	var c canvas
	width, height := chart.draw(&c)
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" `+
		`font-family="system-ui, sans-serif" font-size="12" fill="%s">`+"\n"+
		`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n%s</svg>\n", width, height, ink, c.String())
}

// Beside is several charts from left to right.
type Beside []Chart

func (charts Beside) draw(c *canvas) (width, height float64) {
	for _, chart := range charts {
		fmt.Fprintf(c, `<g transform="translate(%.0f)">`+"\n", width)
		w, h := chart.draw(c)
		c.WriteString("</g>\n")
		width, height = width+w, max(height, h)
	}
	return width, height
}

type canvas struct{ strings.Builder }

// textStyle is the attributes of a text element.
type textStyle string

const (
	leftAligned  textStyle = ``
	rightAligned textStyle = ` text-anchor="end"`
	centred      textStyle = ` text-anchor="middle"`
	bold         textStyle = ` font-weight="600"`
	heading      textStyle = ` font-weight="600" font-size="14"`
	muted        textStyle = ` fill="#52606d"`
)

func (c *canvas) text(x, y float64, style textStyle, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f"%s>%s</text>`+"\n", x, y, style, html.EscapeString(text))
}

func (c *canvas) line(x1, y1, x2, y2 float64, colour Colour) {
	fmt.Fprintf(c, `<path d="M%.1f %.1fL%.1f %.1f" stroke="%s"/>`+"\n", x1, y1, x2, y2, colour)
}

func (c *canvas) rect(x, y, width, height float64, colour Colour) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, colour)
}

// titles writes the two lines at the top of a chart and returns the height below them.
func (c *canvas) titles(title, subtitle string) float64 {
	c.text(10, 22, heading, title)
	c.text(10, 39, muted, subtitle)
	return 50
}

// ticks returns round values from zero to the first at or above top.
func ticks(top float64) []float64 {
	if !(top > 0) || math.IsInf(top, 0) {
		return []float64{0, 1}
	}
	const most = 5
	unit := math.Pow(10, math.Floor(math.Log10(top/most)))
	step := 10 * unit
	for _, factor := range []float64{5, 2, 1} {
		if top <= most*factor*unit {
			step = factor * unit
		}
	}
	values := []float64{0}
	for values[len(values)-1] < top {
		values = append(values, float64(len(values))*step)
	}
	return values
}

// Number writes a measurement with three significant digits, or whole from 100 up.
func Number(value float64) string {
	switch size := math.Abs(value); {
	case size >= 99.95 || size == 0:
		return humanize.Comma(int64(math.Round(value)))
	case size >= 9.995:
		return strconv.FormatFloat(value, 'f', 1, 64)
	default:
		return strconv.FormatFloat(value, 'f', 2, 64)
	}
}
