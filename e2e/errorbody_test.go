package e2e

import "testing"

func TestErrorBodiesReplaceOnlyTheBodyAndWhatDescribesIt(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.start(`
defaults:
  backend: %q
  cors: {allowOrigins: ["https://app.test"]}
  cookies: {secure: true}
  errors:
    - {statuses: 502, from: gateway, json: {down: "{request.id}"}}
    - {statuses: [401, 503], from: upstream, body: theirs}
routes:
  - {path: /}
  - {path: /down, backend: %q}`, up.url, r.refusingURL())
		const origin = "Origin: https://app.test"
		c := g.dial()
		reply := c.do(request("GET /down", origin, `X-Request-Id: a"b`))
		reply.expectStatus(502)
		equal(r, "body", reply.body, `{"down":"a\"b"}`)
		reply.expectField("Content-Type", "application/json")
		reply.expectField("Proxy-Status", "tandem; error=connection_refused")
		reply.expectField("Access-Control-Allow-Origin", "https://app.test")
		g.expectLogged(reply.id(), 502, "connect_failed")

		c.send(request("GET /"))
		up.next().answer(response("502 Bad Gateway", "Proxy-Status: tandem; error=dns_error", length(4)), "kept")
		equal(r, "an upstream's 502", c.reply().body, "kept")

		c.send(request("GET /"))
		u := up.next()
		u.send(response("401 Unauthorized", chunked, "Content-Encoding: gzip", `ETag: "a"`, "WWW-Authenticate: Basic", "Retry-After: 7",
			"Set-Cookie: a=1", "Set-Cookie: b=2; secure"), chunk("old"))
		reply = c.reply()
		equal(r, "body", reply.body, "theirs")
		reply.expectField("Content-Encoding")
		reply.expectField("ETag")
		reply.expectField("WWW-Authenticate", "Basic")
		reply.expectField("Retry-After", "7")
		reply.expectField("Set-Cookie", "a=1; Secure", "b=2; Secure")

		// The rest of the old body must reach no later reply.
		c.send(request("GET /"))
		next := up.next()
		u.answer(chunk("late"), lastChunk)
		g.expectLogged(reply.id(), 401, "complete")
		next.answer(ok("fine"))
		c.reply().expectOK("fine")
	})
}

func TestARefusalRelayedFromAnotherGatewayCountsAsAnUpstreams(t *testing.T) {
	eachModel(t, func(r *rig) {
		service := r.upstream()
		g := r.start(`
routes:
  - auth: {forward: %q}
    errors: [{statuses: 4xx, from: gateway, body: ours}, {statuses: 4xx, from: upstream, body: theirs}]
    respond: {body: in}`, service.url)
		c := g.open(request("GET /"))
		service.next().answer(response("403 Forbidden", "Proxy-Status: tandem; error=http_request_denied", length(0)))
		equal(r, "body", c.reply().body, "theirs")
	})
}
