package report

// Bars is a horizontal bar chart that starts at zero.
type Bars struct {
	Title, Subtitle string
	Groups          []Group
}

// Group is bars under an optional heading.
type Group struct {
	Name string
	Bars []Bar
}

// Bar is one value.
type Bar struct {
	Name      string
	Value     float64
	Label     string  // written after the bar
	Low, High float64 // a whisker, unless they are equal
	Mark      float64 // a reference value drawn as an upright stroke, unless zero
	Colour    Colour
}

func (b Bars) draw(c *canvas) (width, height float64) {
	const left, span, row, thickness = 115.0, 270.0, 22.0, 15.0
	top := 0.0
	for _, group := range b.Groups {
		for _, bar := range group.Bars {
			top = max(top, bar.Value, bar.High, bar.Mark)
		}
	}
	x := func(value float64) float64 {
		if value <= 0 {
			return left
		}
		return left + span*value/top
	}

	y := c.titles(b.Title, b.Subtitle)
	for _, group := range b.Groups {
		if group.Name != "" {
			c.text(10, y+16, bold, group.Name)
			y += row
		}
		for _, bar := range group.Bars {
			middle := y + row/2
			c.text(left-8, middle+4, rightAligned, bar.Name)
			c.line(left, y, left, y+row, Silver)
			c.rect(left, middle-thickness/2, x(bar.Value)-left, thickness, bar.Colour)
			if bar.Low != bar.High {
				c.line(x(bar.Low), middle, x(bar.High), middle, ink)
				c.line(x(bar.Low), middle-3, x(bar.Low), middle+3, ink)
				c.line(x(bar.High), middle-3, x(bar.High), middle+3, ink)
			}
			if bar.Mark != 0 {
				c.rect(x(bar.Mark)-1, y+1, 2, row-2, ink)
			}
			c.text(x(max(bar.Value, bar.High, bar.Mark))+7, middle+4, leftAligned, bar.Label)
			y += row
		}
	}
	return chartWidth, y + 10
}
