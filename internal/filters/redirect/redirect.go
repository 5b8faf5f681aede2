// Package redirect is the action that sends the client elsewhere. It runs in the first half.
package redirect

import (
	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/placeholder"
)

type action struct {
	status int
	to     *placeholder.Template
}

// New returns the action.
func New(cfg *config.Redirect, scope *placeholder.Scope) exchange.Action {
	return &action{cfg.Status, scope.Compile(cfg.To, placeholder.Location)}
}

func (a *action) Start(x *exchange.Exchange) {
	var buffer [512]byte
	x.Reply(a.status, nil)
	x.Response.Header.Add("Location", a.to.Append(buffer[:0], x))
	x.Answer()
}
