package e2e

import (
	"strings"
	"testing"
)

func TestForwardAuthDescribesTheRequestAndPassesOnChosenFields(t *testing.T) {
	eachModel(t, func(r *rig) {
		service, up := r.upstream(), r.upstream()
		g := r.start(`
clientIP: {trustedProxies: [127.0.0.1]}
routes: [{backend: %q, auth: {forward: {backend: "%s/verify", copyHeaders: [X-User, X-Role, Authorization]}, hideCredentials: true}}]`, up.url, service.url)
		client := g.open(post("//%61dmin/x?q=%2f", "body", "Host: app.test", "Authorization: Bearer mine", "Cookie: s=1", "If-None-Match: \"a\"",
			"X-User: root", "X_Role: root", "X-Forwarded-Uri: /public", "X-Forwarded-Host: public.test", "X-Original-URL: /public"))

		asked := service.next()
		equal(r, "request line", asked.line, "GET /verify HTTP/1.1")
		for name, want := range map[string]string{
			"X-Forwarded-Method": "POST", "X-Forwarded-Uri": "/admin/x?q=%2f", "X-Forwarded-Host": "app.test", "X-Forwarded-Proto": "http",
			"X-Forwarded-For": "127.0.0.1", "Authorization": "Bearer mine", "Cookie": "s=1",
			"X-User": "", "X_Role": "", "X-Original-URL": "", "If-None-Match": "", "Content-Length": "",
		} {
			equal(r, name, asked.fields.get(name), want)
		}
		asked.answer(ok("", "x-user: ann", "X-Other: 1", "Authorization: Bearer inner", "Set-Cookie: s=2", "Set-Cookie: t=3"))

		passed := up.next()
		passed.expectField("X-User", "ann")
		passed.expectField("Authorization", "Bearer inner")
		passed.expectField("X_Role")
		passed.expectField("X-Other")
		equal(r, "body", passed.finish().body, "body")
		passed.send(ok("hi", "Set-Cookie: own=1"))
		reply := client.reply()
		reply.expectField("Set-Cookie", "own=1", "s=2", "t=3")
		asked.expectField("X-Request-Id", reply.id())
	})
}

func TestForwardAuthDoesNotAskAboutAPathThatLacksAValue(t *testing.T) {
	eachModel(t, func(r *rig) {
		service := r.upstream().serve(func(c *call) { c.send(ok("", "X-User: "+c.target())) })
		g := r.start(`
defaults: {respond: {body: "in{header.X-User}"}}
routes:
  - {path: /must, auth: {forward: {backend: %q, path: "/tenants/{query.t}", copyHeaders: X-User}}}
  - {path: /may, auth: {forward: {backend: %[1]q, path: "/tenants/{query.t}", copyHeaders: X-User}, required: false}}`, service.url)
		g.get("/must?t=a").expectOK("in/tenants/a")
		g.expectProblem(g.get("/must"), 400, "bad_request")
		g.get("/may", "X-User: root").expectOK("in")
		equal(r, "questions", service.requests.Load(), 1)
	})
}

func TestForwardAuthRelaysRefusalsAndFailsClosed(t *testing.T) {
	eachModel(t, func(r *rig) {
		answers := map[string]string{
			"/302": response("302 Found", "Location: https://login.test/", "Set-Cookie: state=1", length(0)),
			"/401": response("401 Unauthorized", "WWW-Authenticate: Custom", length(4)) + "who?",
			"/403": response("403 Forbidden", chunked) + chunk("no") + "0\r\n\r\n",
			"/500": response("500 Oops", length(6)) + "inside",
			"/big": ok(strings.Repeat("x", 256<<10+1)),
		}
		service := r.upstream().serve(func(c *call) {
			switch c.target() {
			case "/cut":
				c.send(response("200 OK", length(5)))
				c.close()
			case "/slow":
				c.awaitClose()
			default:
				c.send(answers[c.target()])
			}
		})
		g := r.start(`
backends: {judge: {endpoints: [%q]}}
defaults: {respond: {body: "in{header.X-User}"}}
routes:
  - auth: {forward: {backend: judge, path: "{request.path}"}}
  - {path: /slow, auth: {forward: {backend: judge, path: /slow, timeout: 50ms}}}
  - {path: /hasty, timeouts: {request: 50ms}, auth: {forward: {backend: judge, path: /slow, timeout: 1m}}}
  - {path: /down, auth: {forward: %q, required: false}}
  - {template: "/maybe/{status}", auth: {forward: {backend: judge, path: "/{params.status}", copyHeaders: X-User}, required: false}}`,
			service.url, r.refusingURL())

		late := g.get("/hasty")
		g.expectProblem(late, 503, "auth_unavailable")
		contains(r, "the logged error", g.logged(late.id()).Error, "forward.timeout")

		reply := g.get("/302")
		reply.expectField("Location", "https://login.test/")
		reply.expectField("Set-Cookie", "state=1")
		g.expectLogged(reply.id(), 302, "unauthenticated")
		reply = g.get("/401")
		reply.expectField("WWW-Authenticate", "Custom")
		equal(r, "body", reply.body, "who?")
		reply = g.get("/403")
		equal(r, "body", reply.body, "no")
		g.expectLogged(reply.id(), 403, "forbidden")
		for _, path := range []string{"/500", "/big", "/cut", "/slow", "/down"} {
			r.run(path, func() { g.expectProblem(g.get(path), 503, "auth_unavailable") })
		}
		g.get("/maybe/401", "X-User: root").expectOK("in")
		g.get("/maybe/403").expectStatus(403)
	})
}

func TestForwardAuthIsAskedAfterTheOtherKindsAndCancelledWithItsClient(t *testing.T) {
	eachModel(t, func(r *rig) {
		service := r.upstream()
		g := r.start(`routes: [{respond: {}, auth: {basic: {users: ["ann:%s"]}, forward: {backend: %q, sendHeaders: [X-Sent]}}}]`, authHash(r, "pw", 4), service.url)
		g.get("/first").expectStatus(401)
		client := g.open(request("GET /second", authBasic("ann", "pw"), "X-Sent: 1"))
		asked := service.next()
		equal(r, "target", asked.target(), "/")
		asked.expectField("X-Forwarded-Uri", "/second")
		asked.expectField("X-Sent", "1")
		asked.expectField("Authorization")
		client.close()
		asked.expectClosed()
	})
}

func TestAClientCannotNameItselfInATrailer(t *testing.T) {
	eachModel(t, func(r *rig) {
		service, up := r.upstream().serve(says("")), r.upstream()
		g := r.start(`
routes:
  - auth: {forward: {backend: %q, copyHeaders: X-User}}
    requestHeaders: {set: {X-Consumer: "{consumer.name}"}, remove: X-Role}
    backend: %q`, service.url, up.url)
		c := g.open(request("POST /", chunked), chunk("data"), "0\r\n"+section("X-User: root", "x_consumer: root", "X-Role: root", "X_Forwarded_For: 1", "X_Real_IP: 1", "X-Sum: abc"))
		u := up.next()
		u.answer(ok("done"))
		equal(r, "trailers", len(u.trailers), 1)
		equal(r, "the checksum", u.trailers.get("X-Sum"), "abc")
		c.reply().expectOK("done")
	})
}
