// Package respond is the action that answers from the configuration. It runs in the first half.
package respond

import (
	"strings"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/placeholder"
)

type action struct {
	status  int
	content *Content
}

// Content is a configured body with its fields.
type Content struct {
	body   *placeholder.Template
	fields []field
	// mediaType is sent with a body, unless the fields have a Content-Type.
	mediaType []byte
}

type field struct {
	name  string
	value *placeholder.Template
}

// New returns the action.
func New(cfg *config.Respond, scope *placeholder.Scope) exchange.Action {
	return &action{cfg.Status, Compile(&cfg.Content, scope)}
}

func (a *action) Start(x *exchange.Exchange) {
	var buffer [512]byte
	x.Reply(a.status, a.content.AppendBody(buffer[:0], x))
	a.content.AddFields(x)
	x.Answer()
}

// Compile prepares content.
func Compile(cfg *config.Content, scope *placeholder.Scope) *Content {
	c := &Content{mediaType: []byte("text/plain; charset=utf-8")}
	if cfg.JSON != nil {
		c.mediaType = []byte("application/json")
	}
	place := placeholder.Text
	for _, pair := range cfg.Headers {
		c.fields = append(c.fields, field{scope.Name(pair.Name), scope.Compile(pair.Value, placeholder.Header)})
		if strings.EqualFold(pair.Name.Value, "Content-Type") {
			place = placeFor(pair.Value.Value)
		}
	}
	if cfg.JSON != nil {
		c.body = scope.CompileJSON(cfg.JSON)
	} else {
		c.body = scope.Compile(cfg.Body, place)
	}
	return c
}

// placeFor chooses the escapes for a text body by what the client is told that it is.
func placeFor(contentType string) placeholder.Place {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	switch mediaType = strings.TrimSpace(mediaType); {
	case strings.HasSuffix(mediaType, "json"):
		return placeholder.JSONText
	case strings.HasSuffix(mediaType, "html"), strings.HasSuffix(mediaType, "xml"), strings.Contains(mediaType, "{"):
		return placeholder.Markup
	}
	return placeholder.Text
}

// AppendBody appends the body for one request.
func (c *Content) AppendBody(dst []byte, x *exchange.Exchange) []byte { return c.body.Append(dst, x) }

// AddFields puts the fields into a response that has the body, in place of any of the same names.
func (c *Content) AddFields(x *exchange.Exchange) {
	var buffer [512]byte
	header := &x.Response.Header
	for _, f := range c.fields {
		if value := f.value.Append(buffer[:0], x); len(value) > 0 {
			header.Set(f.name, value)
		}
	}
	if x.Response.Length > 0 && header.Get("Content-Type") == nil {
		header.Add("Content-Type", c.mediaType)
	}
}
