package server

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strconv"

	"tandem/internal/certs"
	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/target"
)

const httpsPort = 443

var errNoHostname = errors.New("the request names no host, so it cannot be redirected to HTTPS")

// shortcut is what a plain listener answers before any route sees the request.
type shortcut struct {
	challenges bool
	// status is 0 unless the listener redirects. port is empty, or a colon and a number.
	status int
	port   string
}

// shortcuts returns them by the listener's name, or nil if no listener has one.
func shortcuts(listeners []*config.Listener, addresses []netip.AddrPort) (all map[string]shortcut) {
	acme := slices.ContainsFunc(listeners, func(l *config.Listener) bool { return l.TLS != nil && l.TLS.ACME != nil })
	securePort := httpsPort
	if i := slices.IndexFunc(listeners, func(l *config.Listener) bool { return l.TLS != nil }); i >= 0 {
		securePort = int(addresses[i].Port())
	}
	for _, l := range listeners {
		s := shortcut{challenges: acme && l.TLS == nil}
		if redirect := l.RedirectToHTTPS; redirect != nil {
			s.status = redirect.Status
			if port := cmp.Or(redirect.Port, securePort); port != httpsPort {
				s.port = ":" + strconv.Itoa(port)
			}
		}
		if s != (shortcut{}) {
			if all == nil {
				all = map[string]shortcut{}
			}
			all[l.Name] = s
		}
	}
	return all
}

// reply makes the reply, and reports false if the request is the routes' to answer.
func (s shortcut) reply(x *exchange.Exchange) bool {
	// A reload can take tls off a listener whose secure connections are still open.
	if s == (shortcut{}) || x.Listener.Scheme != string(config.SchemeHTTP) {
		return false
	}
	hostname := target.Hostname(x.Request.Host)
	var proof []byte
	if s.challenges && x.Request.Method == http.MethodGet {
		proof = certs.AnswerHTTP01(hostname, x.Request.Path)
	}
	switch {
	case proof != nil:
		x.Reply(http.StatusOK, proof)
		x.Response.Header.Add("Content-Type", []byte("application/octet-stream"))
	case s.status == 0:
		return false
	case !isHostname(hostname):
		x.Refuse(exchange.BadRequest, errNoHostname)
	default:
		var buffer [512]byte
		location := append(append(append(buffer[:0], "https://"...), hostname...), s.port...)
		if bytes.HasPrefix(x.Request.Target, []byte("/")) { // and not *
			location = append(location, x.Request.Target...)
		}
		x.Reply(s.status, nil)
		x.Response.Header.Add("Location", location)
	}
	x.ID()
	return true
}

// isHostname reports whether every client would read name, in a URL, as the whole of a host.
func isHostname(name []byte) bool {
	if len(name) > 2 && name[0] == '[' && name[len(name)-1] == ']' {
		address, err := netip.ParseAddr(string(name[1 : len(name)-1]))
		return err == nil && address.Is6() && address.Zone() == ""
	}
	for _, c := range name {
		if letter := c | 0x20; (c < '0' || c > '9') && (letter < 'a' || letter > 'z') && c != '.' && c != '-' && c != '_' {
			return false
		}
	}
	return len(name) > 0
}
