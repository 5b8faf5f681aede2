package placeholder

import (
	"strings"

	"tandem/internal/config"
)

// Need is what a bound value must be for the place where it lands.
type Need uint8

// The needs.
const (
	// Scalar is a string, a number or a boolean, given as its text.
	Scalar Need = iota
	// Segment is a Scalar in a path, which would name another resource if it were empty.
	Segment
	// Whole is any JSON value, given as JSON.
	Whole
)

// Use is one placeholder that takes a bound value.
type Use struct {
	// Name is what stands between the braces.
	Name string
	Need Need
	Pos  config.Pos
}

// The beginnings of the names that take bound values.
const (
	Calls = "calls"
	Item  = "item"
	Body  = "request.body"
)

// Below reports whether name is root or begins with it and a dot, and returns the rest.
func Below(name, root string) (rest string, ok bool) {
	if name == root {
		return "", true
	}
	return strings.CutPrefix(name, root+".")
}

func isBound(name string) bool {
	for _, root := range [...]string{Calls, Item, Body} {
		if _, ok := Below(name, root); ok {
			return true
		}
	}
	return false
}

func (c *compiler) bind(t token) part {
	if c.Bind == nil {
		c.Errorf(c.text.Pos, "%s has a value only in the path, query, headers and body of a composed call; write {%s} for the text itself", t, t)
		return part{}
	}
	slot, err := c.Bind(Use{t.text, c.need, c.text.Pos})
	if err != nil {
		c.Errorf(c.text.Pos, "%s %v", t, err)
		return part{}
	}
	return part{source: bound, slot: slot}
}

// wholeValue compiles text if it is one bound placeholder and nothing else.
func (s *Scope) wholeValue(text config.Text) (p part, ok bool) {
	tokens := tokenize(text)
	if s.Bind == nil || len(tokens) != 1 || !tokens[0].placeholder || !isBound(tokens[0].text) {
		return part{}, false
	}
	c := compiler{Scope: s, text: text, need: Whole}
	return c.bind(tokens[0]), true
}

// Varies says what the result depends on, beside the request's method, host and target and the bound
// values: the header fields that it reads, and whether it reads who is calling.
func (t *Template) Varies() (fields []string, personal bool) {
	for _, p := range t.parts {
		switch {
		case p.source == header:
			fields = append(fields, p.text)
		case p.source == cookie:
			fields = append(fields, "Cookie")
		case p.source == clientIP, consumerName <= p.source && p.source <= certSAN:
			personal = true
		}
	}
	return fields, personal
}

// Nearest returns the choice that word is most likely a slip for, or "".
func Nearest(word string, choices []string) string { return nearest(word, choices) }
