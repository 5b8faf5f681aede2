package placeholder

import (
	"fmt"

	"tandem/internal/exchange"
)

// requirement is a value in a path that a request can leave out.
type requirement struct {
	value   part
	missing error
}

func (c *compiler) require(t token, p part) {
	if p.source.optional() {
		c.template.required = append(c.template.required, requirement{p, fmt.Errorf("%s has no value", t)})
	}
}

// CheckPath says which value of the template's path the request lacks, if any. Without it the path
// names another resource: /users/{claims.sub} would list all users.
func (t *Template) CheckPath(x *exchange.Exchange) error {
	var scratch [128]byte
	for i := range t.required {
		if r := &t.required[i]; len(r.value.read(scratch[:0], x)) == 0 {
			return r.missing
		}
	}
	return nil
}
