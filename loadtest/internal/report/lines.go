package report

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// Lines plots series on axes that start at zero.
type Lines struct {
	Title, Subtitle string
	XLabel          string
	Series          []Series
}

// Series is one line.
type Series struct {
	Name   string
	Colour Colour
	Points []Point
}

// Point is a place on a line.
type Point struct{ X, Y float64 }

func (l Lines) draw(c *canvas) (width, height float64) {
	const left, plotWidth, plotHeight, legendColumns = 55.0, 400.0, 150.0, 3
	var far Point
	for _, series := range l.Series {
		for _, p := range series.Points {
			far = Point{max(far.X, p.X), max(far.Y, p.Y)}
		}
	}
	xTicks, yTicks := ticks(far.X), ticks(far.Y)
	bottom := c.titles(l.Title, l.Subtitle) + 6 + plotHeight
	x := func(value float64) float64 { return left + plotWidth*value/xTicks[len(xTicks)-1] }
	y := func(value float64) float64 { return bottom - plotHeight*value/yTicks[len(yTicks)-1] }

	for _, tick := range yTicks {
		c.line(left, y(tick), left+plotWidth, y(tick), grid)
		c.text(left-6, y(tick)+4, rightAligned+muted, humanize.FtoaWithDigits(tick, 4))
	}
	for _, tick := range xTicks {
		c.text(x(tick), bottom+16, centred+muted, humanize.FtoaWithDigits(tick, 4))
	}
	c.text(left+plotWidth/2, bottom+32, centred+muted, l.XLabel)

	height = bottom + 42
	for i, series := range l.Series {
		fmt.Fprintf(c, `<polyline fill="none" stroke="%s" stroke-width="2" stroke-linejoin="round" points="`, series.Colour)
		for _, p := range series.Points {
			fmt.Fprintf(c, "%.1f,%.1f ", x(p.X), y(p.Y))
		}
		c.WriteString("\"/>\n")

		keyX, keyY := left+float64(i%legendColumns)*plotWidth/legendColumns, bottom+52+float64(i/legendColumns)*18
		c.rect(keyX, keyY-6, 14, 4, series.Colour)
		c.text(keyX+20, keyY, leftAligned, series.Name)
		height = keyY + 12
	}
	return chartWidth, height
}
