package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestMostSpecificRouteWins(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start(`
routes:
  - {path: /, respond: {body: root}}
  - {path: /api, respond: {body: api}}
  - {path: [/api/v2, /two], respond: {body: v2}}
  - {path: /api, methods: [POST], respond: {body: post}}
  - {path: /api, headers: {X-Beta: "1"}, respond: {body: beta}}
  - {path: /api, query: {v: "2"}, respond: {body: query}}
  - {path: /api, headers: {X-Beta: "1"}, query: {v: "2"}, respond: {body: both}}
  - {regex: "^/api/v2/[0-9]+$", respond: {body: regex}}
  - {template: "/api/v2/{id}", respond: {body: template}}
  - {exact: /api/v2/7, respond: {body: exact}}
  - {hosts: ["*.shop.test"], path: /, respond: {body: wildcard}}
  - {hosts: [www.shop.test], path: /, respond: {body: host}}
`)
		for _, row := range []struct{ want, request string }{
			{"root", request("GET /apiary")},
			{"root", request("GET /API")},
			{"root", request("GET /api%2Fv2")},
			{"api", request("GET /api")},
			{"api", request("GET /api/")},
			{"api", request("GET /api/v22?v=3", "X-Beta: 2")},
			{"v2", request("POST /api/v2")},
			{"v2", request("GET /api/v2/a/b")},
			{"v2", request("GET /two/x")},
			{"post", request("POST /api/x")},
			{"beta", request("GET /api", "x-beta: 1")},
			{"query", request("GET /api?a=1&v=%32")},
			{"both", request("POST /api?v=2", "X-Beta: 1")},
			{"regex", request("GET /api/v2/8?x=1")},
			{"template", request("GET /api/v2/eight")},
			{"exact", request("GET /api/v2/7?x=1")},
			{"wildcard", request("GET /api/v2/7", "Host: eu.shop.test")},
			{"host", request("GET /api/v2/7", "Host: www.shop.test")},
			{"host", request("GET /", "Host: WWW.Shop.Test:8080")},
			{"root", request("GET /", "Host: shop.test")},
			{"root", request("GET /", "Host: myshop.test")},
		} {
			equal(r, fmt.Sprintf("route for %q", row.request), g.do(row.request).body, row.want)
		}
	})
}

func TestUnmatchedRequestGets404Or405(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start(`
routes:
  - {path: /orders, methods: [POST], respond: {status: 201}}
  - {exact: /orders, methods: [PUT], respond: {status: 200}}
`)
		c := g.dial()
		g.expectProblem(c.do(request("GET /other")), 404, "no_route")
		reply := c.do(request("GET /orders"))
		g.expectProblem(reply, 405, "method_not_allowed")
		oneOf(r, "Allow", reply.fields.get("Allow"), "POST, PUT", "PUT, POST")
		g.expectProblem(c.do(request("GET /other", `X-Request-Id: "}\`)), 404, "no_route")
		c.do(request("POST /orders")).expectStatus(201)
	})
}

func TestDenyInsideAnAllowHoldsHoweverItIsSpelled(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream().serve(echo)
		g := r.start(`
routes:
  - {path: /api, backend: %q}
  - {path: /api/admin, respond: {status: 403}}
`, up.url)
		for _, target := range []string{
			"/api/admin", "/api/admin/", "/api/admin?x", "/api//admin", "//api/admin", "/api/./admin", "/api/x/../admin",
			"/api/%2e/admin", "/api/x/%2E%2e/admin", "/api/x/.%2e/admin", "/api/%61dmin", "/%61pi/admi%6E/x", "/../api/admin",
			up.url + "/api/admin",
		} {
			equal(r, "status of "+target, g.get(target).status(), 403)
		}
		equal(r, "status of a path that climbs out", g.get("/api/%2e%2e/secret").status(), 404)
		oneOf(r, "status with a fragment", g.get("/api/admin#x").status(), 400, 403)
		equal(r, "requests upstream", up.requests.Load(), 0)

		// Whichever way this is read, the upstream must not get the denied path.
		if reply := g.get("/api/admin//../x"); reply.status() == 200 {
			equal(r, "upstream's target", reply.seen().target(), "/api/x")
		}
	})
}

func TestRoutesBelongToTheirListeners(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start(`
listeners:
  public: {address: "127.0.0.1:0"}
  inner: {address: "127.0.0.1:0"}
routes:
  - {path: /, respond: {body: everyone}}
  - {path: /ops, listeners: [inner], respond: {body: operators}}
`)
		public, inner := g.connect(r, g.listeners["public"]), g.connect(r, g.listeners["inner"])
		public.do(request("GET /ops")).expectOK("everyone")
		inner.do(request("GET /ops")).expectOK("operators")
		inner.do(request("GET /")).expectOK("everyone")
	})
}

func TestHeaderEditsAddUpFromDefaultsPoliciesAndRoute(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.start(`
defaults:
  requestHeaders: {set: {X-Level: defaults, X-Default: "1"}}
  responseHeaders: {set: {X-Frame-Options: DENY}}
policies:
  private:
    requestHeaders: {set: {X-Level: policy}, remove: [Cookie]}
    responseHeaders: {remove: [Server]}
routes:
  - template: "/users/{id}"
    use: [private]
    requestHeaders: {set: {X-Who: "{params.id} at {client.ip} for {header.X-Tenant}"}, add: {X-Tag: added}}
    responseHeaders: {add: {Set-Cookie: b=2}}
    backend: %q
  - {path: /down, backend: %q}
`, up.url, r.refusingURL())
		c := g.open(request("GET /users/7", "x-level: a", "X-Level: b", "cookie: a=1", "Cookie: b=2", "X-Tag: own", "X-Tenant: acme"))
		u := up.next()
		u.answer(ok("", "server: origin", "Set-Cookie: a=1", "X-Frame-Options: SAMEORIGIN"))
		u.expectField("X-Level", "policy")
		u.expectField("X-Default", "1")
		u.expectField("Cookie")
		u.expectField("X-Who", "7 at 127.0.0.1 for acme")
		equal(r, "X-Tag", u.fields.get("X-Tag"), "own, added")
		reply := c.reply()
		reply.expectField("Server")
		reply.expectField("Set-Cookie", "a=1", "b=2")
		reply.expectField("X-Frame-Options", "DENY")

		r.run("also on the gateway's own errors", func() {
			reply := g.get("/down")
			reply.expectStatus(502)
			reply.expectField("X-Frame-Options", "DENY")
		})
		r.run("a value from the path stays inside its field", func() {
			c.send(request("GET /users/7%0D%0AX-Extra:%201"))
			u := up.next()
			u.answer(ok(""))
			u.expectField("X-Extra")
			c.reply().expectOK("")
		})
	})
}

func TestRespondAndRedirectNeedNoUpstream(t *testing.T) {
	eachModel(t, func(r *rig) {
		c := r.start(`
routes:
  - {exact: /ping, respond: {status: 200, body: pong}, responseHeaders: {set: {Cache-Control: no-store}}}
  - {exact: /empty, respond: {status: 204}}
  - {exact: /docs, redirect: {to: /docs/, status: 301}}
  - {template: "/u/{id}", redirect: {to: "/users/{params.id}", status: 308}}
`).dial()
		reply := c.do(request("GET /ping"))
		reply.expectOK("pong")
		reply.expectField("Cache-Control", "no-store")
		equal(r, "Date lines, which an origin owes", len(reply.fields.values("Date")), 1)

		reply = c.do(request("GET /empty"))
		reply.expectStatus(204)
		reply.expectField("Content-Length")

		reply = c.do(request("GET /docs"))
		reply.expectStatus(301)
		reply.expectField("Location", "/docs/")

		reply = c.do(request("GET /u/a%0D%0Ab"))
		reply.expectStatus(308)
		reply.expectField("Location", "/users/a%0D%0Ab")
	})
}

func TestIncludesAndVariablesShapeTheRunningGateway(t *testing.T) {
	eachModel(t, func(r *rig) {
		dir := r.TempDir()
		writeFile(r, dir, "secret.txt", "from a file")
		writeFile(r, dir, "conf.d/app.yaml", `routes: [{path: /app, backend: "${E2E_APP}"}]`)
		r.env = []string{"E2E_APP=" + r.upstream().serve(says("app")).url, "E2E_TEXT=" + `a", status: 500, x: "`}
		g := r.launch("run", "--config", writeFile(r, dir, "gateway.yaml", `
listen: "127.0.0.1:0"
admin: none
engine: {model: `+r.model+`}
include: ["conf.d/*.yaml"]
routes:
  - {exact: /text, respond: {body: "${E2E_TEXT}"}}
  - {exact: /default, respond: {body: "${E2E_UNSET:-fallback}"}}
  - {exact: /file, respond: {body: "${file:secret.txt}"}}
`))
		g.get("/app").expectOK("app")
		g.get("/text").expectOK(`a", status: 500, x: "`)
		g.get("/default").expectOK("fallback")
		g.get("/file").expectOK("from a file")
	})
}

func TestTenThousandRoutesAreServed(t *testing.T) {
	eachModel(t, func(r *rig) {
		var routes strings.Builder
		for i := range 10_000 {
			fmt.Fprintf(&routes, "  - {path: /svc/%d, respond: {body: n%[1]d}}\n", i)
		}
		c := r.start("routes:\n%s", routes.String()).dial()
		for _, i := range []int{0, 1, 10, 5000, 9999} {
			c.do(request(fmt.Sprintf("GET /svc/%d/x", i))).expectOK(fmt.Sprint("n", i))
		}
		c.do(request("GET /svc/10000")).expectStatus(404)
	})
}
