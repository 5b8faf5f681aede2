package config

import (
	"slices"
	"strings"
)

// Cookies are the attributes that a response's cookies are given. False and empty change nothing.
type Cookies struct {
	Pos Pos

	Secure   bool   `key:"secure" doc:"Adds Secure, so that browsers send the cookie over HTTPS only."`
	HTTPOnly bool   `key:"httpOnly" doc:"Adds HttpOnly, so that scripts cannot read the cookie."`
	SameSite string `key:"sameSite" enum:"Strict|Lax|None|strict|lax|none" doc:"Sets SameSite, in place of the cookie's own."`
}

func (c *Cookies) validate(d *decoder) {
	if strings.EqualFold(c.SameSite, "none") && !c.Secure {
		d.fail(c.Pos, "browsers drop a cookie that has SameSite=None without Secure; add secure: true")
	}
}

// ErrorSource is who made an error response.
type ErrorSource string

// The values of errors.from.
const (
	FromAny      ErrorSource = "any"
	FromGateway  ErrorSource = "gateway"
	FromUpstream ErrorSource = "upstream"
)

// ErrorBody replaces the body of some error responses.
type ErrorBody struct {
	Pos Pos

	Statuses Statuses    `key:"statuses" required:"yes" check:"status" doc:"The statuses whose bodies are replaced, such as 502 or 5xx."`
	From     ErrorSource `key:"from" default:"any" enum:"any|gateway|upstream" doc:"Whose errors are replaced: the gateway's own, the upstream's, or any."`
	Content
}

func (e *ErrorBody) validate(d *decoder) {
	if slices.ContainsFunc(e.Statuses, func(status string) bool { return status != "" && status < "400" }) {
		d.fail(e.Pos, "errors.statuses has a status that is not an error; list those from 400 to 599")
	}
	if e.JSON == nil && e.Body.Pos.Line == 0 {
		d.fail(e.Pos, `the entry of errors has no body; add json or body, which may be ""`)
	}
}
