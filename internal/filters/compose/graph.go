package compose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/placeholder"
)

// The origins of an input, beside the index of a call.
const (
	fromItem = -1 - iota
	fromBody
)

// input is a value that a call takes from an earlier result, its element, or the client's body.
type input struct {
	placeholder.Use
	origin int
	// export indexes the origin's exports. An element has none, and is searched by path.
	export int
	path   []string
}

// export is a part of a document that some call takes.
type export struct {
	path []string
	// elements is how many of an array's elements are wanted one by one.
	elements int
}

// link compiles c's request, and finds from its placeholders what it waits for.
func (f *filter) link(c *call, scope *placeholder.Scope) {
	for _, name := range c.After {
		if _, err := f.need(c, name.Value); err != nil {
			scope.Errorf(name.Pos, "after: %s %v", name.Quote(), err)
		}
	}
	if list := c.ForEach; list.Value != "" {
		use := placeholder.Use{Name: strings.Trim(list.Value, "{}"), Need: placeholder.Whole, Pos: list.Pos}
		each, err := f.resolve(c, use, c.MaxItems+1)
		if err != nil {
			scope.Errorf(list.Pos, "forEach: %s %v", list.Quote(), err)
		}
		c.each = &each
	}
	scope.Bind = func(use placeholder.Use) (int, error) {
		in, err := f.resolve(c, use, 0)
		c.inputs = append(c.inputs, in)
		return len(c.inputs) - 1, err
	}
	c.request = compileRequest(c.Call, scope)
	scope.Bind = nil
	f.readsBody = f.readsBody || c.request.relaysBody
}

func (f *filter) resolve(c *call, use placeholder.Use, elements int) (in input, err error) {
	in.Use = use
	var exports *[]export
	if rest, ok := placeholder.Below(use.Name, placeholder.Body); ok {
		in.origin, in.path, exports, f.readsBody = fromBody, config.FieldPath(rest), &f.body, true
	} else if rest, ok := placeholder.Below(use.Name, placeholder.Calls); ok {
		name, rest, _ := strings.Cut(rest, ".")
		if in.origin, err = f.need(c, name); err != nil {
			return in, err
		}
		in.path, exports = config.FieldPath(rest), &f.calls[in.origin].exports
	} else if rest, ok := placeholder.Below(use.Name, placeholder.Item); !ok || elements > 0 {
		return in, errors.New("is not an array of a result or of the client's body; write one such as {calls.order.items} or {request.body.ids}")
	} else if in.origin, in.path = fromItem, config.FieldPath(rest); c.each == nil {
		return in, errors.New("has a value only in a call with forEach; add that")
	}
	if slices.Contains(in.path, "") || strings.ContainsAny(use.Name, "[]") {
		return in, errors.New("has no proper path; write names and indexes with one dot between them, such as items.0.id")
	}
	if exports != nil {
		in.export, *exports = len(*exports), append(*exports, export{in.path, elements})
	}
	return in, nil
}

// need makes c wait for the call of that name, and returns its index.
func (f *filter) need(c *call, name string) (int, error) {
	var others []string
	for i, other := range f.calls {
		switch {
		case other == c && c.Name == name:
			return 0, errors.New("names the call itself, which would wait for ever; name another")
		case other.Name == name:
			if !slices.Contains(c.needs, i) {
				c.needs = append(c.needs, i)
			}
			return i, nil
		case other != c:
			others = append(others, other.Name)
		}
	}
	if near := placeholder.Nearest(name, others); near != "" {
		return 0, fmt.Errorf("names no call of this route; did you mean %q?", near)
	}
	if others == nil {
		return 0, errors.New("names no call of this route; add that call")
	}
	return 0, fmt.Errorf("names no call of this route; the others are %s", strings.Join(others, ", "))
}

// checkCycles searches depth first, and reports each way back to a call that is still open.
func (f *filter) checkCycles(scope *placeholder.Scope) {
	seen := make([]bool, len(f.calls))
	var open []string
	var visit func(i int)
	visit = func(i int) {
		c := f.calls[i]
		if from := slices.Index(open, c.Name); from >= 0 {
			scope.Errorf(c.Pos, "the calls wait for each other in a cycle (%s → %s); remove one of the placeholders or after entries that make it",
				strings.Join(open[from:], " → "), c.Name)
		}
		if seen[i] {
			return
		}
		seen[i], open = true, append(open, c.Name)
		for _, needed := range c.needs {
			visit(needed)
		}
		open = open[:len(open)-1]
	}
	for i := range f.calls {
		visit(i)
	}
}
