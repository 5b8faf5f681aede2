package placeholder

import (
	"encoding/binary"
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/exchange"
)

// Inputs returns a function that appends the values which texts read from a request, each with its
// length, or nil if they read none. It leaves out the request's id, and the params, which come from its path.
func Inputs(texts []config.Text) func(dst []byte, x *exchange.Exchange) []byte {
	var names []string
	for _, text := range texts {
		for _, t := range tokenize(text) {
			family, _, _ := strings.Cut(t.text, ".")
			from, known := sources[t.text]
			if !known {
				from, known = families[family]
			}
			if t.placeholder && known && from != requestID && from != param {
				names = append(names, t.text)
			}
		}
	}
	if names == nil {
		return nil
	}
	slices.Sort(names)
	var templates []*Template
	var scope Scope // the texts' own scope reports their problems
	for _, name := range slices.Compact(names) {
		templates = append(templates, scope.Compile(config.Text{Value: "{" + name + "}"}, Key))
	}
	return func(dst []byte, x *exchange.Exchange) []byte {
		for _, t := range templates {
			start := len(dst)
			dst = t.Append(dst, x)
			dst = binary.BigEndian.AppendUint32(dst, uint32(len(dst)-start))
		}
		return dst
	}
}
