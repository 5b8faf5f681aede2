// Package respond is the action that answers from the configuration. It runs in the first half.
package respond

import (
	"strings"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/placeholder"
)

type action struct {
	status int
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
	a := &action{status: cfg.Status, mediaType: []byte("text/plain; charset=utf-8")}
	if cfg.JSON != nil {
		a.mediaType = []byte("application/json")
	}
	place := placeholder.Text
	for _, pair := range cfg.Headers {
		a.fields = append(a.fields, field{scope.Name(pair.Name), scope.Compile(pair.Value, placeholder.Header)})
		if strings.EqualFold(pair.Name.Value, "Content-Type") {
			place = placeFor(pair.Value.Value)
		}
	}
	if cfg.JSON != nil {
		a.body = scope.CompileJSON(cfg.JSON)
	} else {
		a.body = scope.Compile(cfg.Body, place)
	}
	return a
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

func (a *action) Start(x *exchange.Exchange) {
	var buffer [512]byte
	x.Reply(a.status, a.body.Append(buffer[:0], x))
	header := &x.Response.Header
	for _, f := range a.fields {
		if value := f.value.Append(buffer[:0], x); len(value) > 0 {
			header.Add(f.name, value)
		}
	}
	if x.Response.Length > 0 && header.Get("Content-Type") == nil {
		header.Add("Content-Type", a.mediaType)
	}
	x.Answer()
}
