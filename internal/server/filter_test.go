package server

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tandem/internal/exchange"
)

// filter runs its request half, and signs the response's Seen field.
type filter struct {
	name     string
	request  func(*exchange.Exchange) exchange.Verdict
	response func(*exchange.Exchange)
}

func (f filter) Request(x *exchange.Exchange) exchange.Verdict {
	if f.request == nil {
		return exchange.Continue
	}
	return f.request(x)
}

func (f filter) Response(x *exchange.Exchange) {
	if f.response != nil {
		f.response(x)
	}
	x.Response.Header.Add("Seen", []byte(f.name))
}

func subCall(x *exchange.Exchange, route *exchange.Route, path string) *exchange.SubCall {
	c := x.NewSubCall(100)
	c.Exchange.Request.Method = http.MethodPost
	c.Exchange.Request.SetTarget([]byte(path))
	c.Start(route, []byte("asked"))
	return c
}

// service echoes the path and the body. /hang tells when it is reached, and when it is cancelled.
func service(hanging, cancelled chan<- struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch r.URL.Path {
		case "/hang":
			hanging <- struct{}{}
			<-r.Context().Done()
			cancelled <- struct{}{}
		case "/large":
			_, _ = w.Write(make([]byte, 1<<20))
		default:
			_, _ = io.WriteString(w, r.URL.Path+" "+string(body))
		}
	}
}

func TestResponseHalvesRunInReverseForTheFiltersThatWereEntered(t *testing.T) {
	boom := func(*exchange.Exchange) { panic("boom") }
	type middle func(*gateway) filter
	for name, c := range map[string]struct {
		middle middle
		status int
		body   string
		seen   []string
	}{
		"continue": {func(*gateway) filter { return filter{name: "b"} }, 200, "/ ", []string{"c", "b", "a"}},
		"reply": {func(*gateway) filter {
			return filter{name: "b", request: func(x *exchange.Exchange) exchange.Verdict { return x.Reply(403, []byte("no")) }}
		}, 403, "no", []string{"b", "a"}},
		"panic in a request half": {func(*gateway) filter {
			return filter{name: "b", request: func(*exchange.Exchange) exchange.Verdict { panic("boom") }}
		}, 500, "internal_error", []string{"b", "a"}},
		"panic in a response half": {func(*gateway) filter { return filter{name: "b", response: boom} }, 500, "internal_error", []string{"a"}},
		"panic after a sub-call": {func(g *gateway) filter {
			return filter{name: "b", request: func(x *exchange.Exchange) exchange.Verdict {
				subCall(x, g.route(), "/one")
				return x.Suspend(func(*exchange.SubCall) exchange.Verdict { panic("boom") })
			}}
		}, 500, "internal_error", []string{"b", "a"}},
		"continue after a sub-call": {func(g *gateway) filter {
			return filter{name: "b", request: func(x *exchange.Exchange) exchange.Verdict {
				subCall(x, g.route(), "/one")
				return x.Suspend(func(*exchange.SubCall) exchange.Verdict { return exchange.Continue })
			}}
		}, 200, "/ ", []string{"c", "b", "a"}},
		"a sub-call that follows from another": {func(g *gateway) filter {
			return filter{name: "b", request: func(x *exchange.Exchange) exchange.Verdict {
				first := subCall(x, g.route(), "/one")
				return x.Suspend(func(done *exchange.SubCall) exchange.Verdict {
					if done == first {
						subCall(x, g.route(), "/after"+strings.Fields(string(first.Body))[0])
						return exchange.Suspended
					}
					return x.Reply(done.Exchange.Response.Status, done.Body)
				})
			}}
		}, 200, "/after/one asked", []string{"b", "a"}},
		"a sub-call's reply over its limit": {func(g *gateway) filter {
			return filter{name: "b", request: func(x *exchange.Exchange) exchange.Verdict {
				subCall(x, g.route(), "/large")
				return x.Suspend(func(done *exchange.SubCall) exchange.Verdict { return x.Refuse(done.Exchange.Reason()) })
			}}
		}, 502, "upstream_invalid", []string{"b", "a"}},
		"waiting for nothing": {func(g *gateway) filter {
			return filter{name: "b", request: func(x *exchange.Exchange) exchange.Verdict {
				subCall(x, g.route(), "/one")
				return x.Suspend(func(*exchange.SubCall) exchange.Verdict { return exchange.Suspended })
			}}
		}, 500, "internal_error", []string{"b", "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			eachModel(t, func(t *testing.T, model string) {
				g := serve(t, "model: "+model, upstreamOf(t, service(nil, nil)), func(g *gateway, _ exchange.Router, x *exchange.Exchange) {
					x.Begin(g.route(filter{name: "a"}, c.middle(g), filter{name: "c"}))
				})
				for range 20 { // it goes on serving, with recycled exchanges
					got := receive(t, g.send(t, "/"))
					if got.status != c.status || !strings.Contains(got.body, c.body) || !slices.Equal(got.header["Seen"], c.seen) {
						t.Fatalf("got %+v; want %d, %q, seen by %v", got, c.status, c.body, c.seen)
					}
				}
			})
		})
	}
}

func TestSubCallsAreCancelledOnceNobodyWaitsForThem(t *testing.T) {
	eachModel(t, func(t *testing.T, model string) {
		hanging, cancelled, proceed := make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
		handler := service(hanging, cancelled)
		upstream := upstreamOf(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/second" {
				<-proceed
			}
			handler(w, r)
		})
		g := serve(t, "model: "+model, upstream, func(g *gateway, _ exchange.Router, x *exchange.Exchange) {
			x.Begin(g.route(filter{request: func(x *exchange.Exchange) exchange.Verdict {
				subCall(x, g.route(), "/hang")
				if string(x.Request.Path) == "/race" {
					subCall(x, g.route(), "/second")
				}
				return x.Suspend(func(done *exchange.SubCall) exchange.Verdict { return x.Reply(200, done.Body) })
			}}))
		})

		leaver := g.send(t, "/")
		await(t, hanging)
		leaver.Close()
		await(t, cancelled)

		racer := g.send(t, "/race")
		await(t, hanging)
		close(proceed)
		if got := receive(t, racer); got.body != "/second asked" {
			t.Errorf("got %+v", got)
		}
		await(t, cancelled)
		eventually(t, "every call has ended", func() bool { return g.clients.Calls() == 0 })
	})
}
