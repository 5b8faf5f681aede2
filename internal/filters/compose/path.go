package compose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/placeholder"
)

// mayBeMissing finds the placeholders whose values a request can leave out. Doubled braces are text.
var mayBeMissing = regexp.MustCompile(`\{+(query|header|cookie|claims|consumer|client\.cert)\.[^{}]+\}`)

// pathValue is a value of the request in a call's path. Without it, the path names another resource:
// /users/{claims.sub} would list all users.
type pathValue struct {
	written string
	value   *placeholder.Template
}

func findPathValues(target config.Text) (values []pathValue) {
	path, _, _ := strings.Cut(target.Value, "?")
	var scope placeholder.Scope // the route's own scope reports any problems
	for _, at := range mayBeMissing.FindAllStringIndex(path, -1) {
		written := path[at[0]:at[1]]
		isData := slices.ContainsFunc(target.Filled, func(s config.Span) bool { return s.Start <= at[0] && at[0] < s.End })
		if !isData {
			values = append(values, pathValue{written, scope.Compile(config.Text{Value: written}, placeholder.Key)})
		}
	}
	return values
}

// checkPath says what the client's request lacks for the call's path, if anything.
func (r *request) checkPath(x *exchange.Exchange) error {
	var buffer [128]byte
	for _, v := range r.pathValues {
		if len(v.value.Append(buffer[:0], x)) == 0 {
			return fmt.Errorf("%s has no value", v.written)
		}
	}
	return nil
}
