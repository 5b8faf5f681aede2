package config

import "strings"

// Admin configures the admin listener.
type Admin struct {
	Pos Pos

	Address Text `key:"address" default:"127.0.0.1:9901" check:"address" doc:"host:port of the admin listener. If the default is taken, the gateway warns and goes on without one."`
	// Token is empty when there is none.
	Token string `key:"token" doc:"The bearer token that everything but the probes and the metrics then needs. Without one, those are served on loopback only."`
}

// Configured reports whether the address was written in a file, as opposed to being the default.
func (a *Admin) Configured() bool { return a.Address.Pos.File != "" }

func (a *Admin) validate(d *decoder) {
	if strings.ContainsFunc(a.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		d.fail(a.Pos, "admin.token is sent in a header, so it cannot hold a space, a line break or anything but ASCII; make one with: openssl rand -hex 32")
	}
}
