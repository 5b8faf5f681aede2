package routes

import (
	"strings"
	"testing"

	"tandem/internal/exchange"
)

func TestRewriteKeepsTheBytesThatItDoesNotChange(t *testing.T) {
	newRig(t, `
routes:
  - {path: /}
  - {path: [/mq, /message/queue], rewrite: {prefix: ""}}
  - {path: /old/, rewrite: {prefix: /new/}}
  - {path: /llm, rewrite: {prefix: /v1}}
  - {exact: /one/, rewrite: {prefix: /two}}
  - {hosts: [all.test], rewrite: {prefix: /base}}
  - {template: ["/u/{id}/{rest...}", "/me/x/{rest}"], rewrite: {path: "/users/{params.id}/f/{params.rest}"}}
  - {regex: '^/r/(?P<name>[^/]+)-(\d+)(/.*)?$', rewrite: {path: "/{params.2}/{params.name}{params.3}"}}
  - {path: /q, rewrite: {query: {set: {k: "{header.K}", "n m": "1&2"}, remove: [token]}}}
  - {path: /drop, rewrite: {query: {remove: [token]}}}
`).expect(upstreamTarget, map[string]string{
		"GET /a//b/%7e%2f": "/a//b/%7e%2f", "GET /get/https://h/x": "/get/https://h/x", "GET /s?z=1;2&a=x%20y": "/s?z=1;2&a=x%20y",
		"PUT /mq/api/q/%2F/x": "/api/q/%2F/x", "GET /mq?a": "/?a", "GET /mq/": "/", "GET //%6Dq//%61": "//%61",
		"GET /message//queue/x": "/x", "GET /old/": "/new/", "GET /old/a/": "/new/a/",
		"GET /llm": "/v1", "GET /llm/": "/v1/", "GET /one/": "/two",
		"GET / | Host: all.test": "/base/", "GET /x | Host: all.test": "/base/x",
		"GET /u//%41%2f/a//b?q": "/users/%41%2f/f/a//b?q", "GET /u/1/": "/users/1/f/", "GET /me/x/y": "/users//f/y",
		"GET //r/%61%20é-%31/x//y": "/%31/%61%20%C3%A9/x//y", "GET /r/a-1": "/1/a", "GET /r/..-1/x": "/1/%252E%252E/x",
		"GET /q?q=a%2Bb&&z=1;2":                  "/q?q=a%2Bb&&z=1;2&k=&n%20m=1%262",
		"GET /q?%6b=1&a&k=2&%74oken=3 | K: x&y=": "/q?k=x%26y%3D&a&n%20m=1%262",
		"GET /q?":                                "/q?k=&n%20m=1%262",
		"GET /drop?token=1&token":                "/drop", "GET /drop?": "/drop?", "GET /drop?&tokens=+&": "/drop?&tokens=+&",
	})
}

func TestRewriteRefusesARequestThatLacksAValueOfThePath(t *testing.T) {
	newRig(t, `
routes:
  - {path: /whole, rewrite: {path: "/users/{query.id}"}}
  - {path: /part, rewrite: {prefix: "/tenants/{header.Tenant}/{cookie.zone}"}}
  - {path: /me, rewrite: {path: "/users/{consumer.name}"}}
  - {path: /text, rewrite: {path: "/{{query.id}}"}}
`).expect(func(x *exchange.Exchange) string {
		if x.Response.Status != 0 {
			return outcome(x)
		}
		return upstreamTarget(x)
	}, map[string]string{
		"GET /whole?id=7": "/users/7?id=7", "GET /whole": "400", "GET /whole?id=": "400",
		"GET /part/x | Tenant: a | Cookie: zone=b": "/tenants/a/b/x", "GET /part/x | Tenant: a": "400", "GET /part/x | Cookie: zone=b": "400",
		"GET /me": "400", "GET /text": "/%7Bquery.id%7D",
	})
}

func TestRequestEditsApplyInOrder(t *testing.T) {
	newRig(t, `
routes:
  - path: /edit
    requestHeaders:
      - {set: {X-New: "{header.X-Old}", X-Tier: "{query.tier}"}, add: {X-Tag: b}, remove: [X-Old]}
      - {set: {X-Copy: "{header.X-New}"}}
  - {path: /host, requestHeaders: {set: {Host: "{query.h}"}}}
`).expect(func(x *exchange.Exchange) string {
		if x.Response.Status != 0 {
			return outcome(x)
		}
		return string(x.Request.HostOverride) + fields(x.Request.Header.AppendLines(nil, "Host"), "X-Forwarded", exchange.RequestID)
	}, map[string]string{
		"GET /edit | x-old: 1 | X-Tag: a":          "X-Tag: a | X-New: 1 | X-Tag: b | X-Copy: 1",
		"GET /edit | X-Tier: gold | x_tier: gold":  "X-Tag: b",
		"GET /edit?tier=a%0d%0aB:+1 | X-Tier: old": "X-Tier: a%0D%0AB: 1 | X-Tag: b",
		"GET /host?h=in.test:81":                   "in.test:81", "GET /host": "", "GET /host?h=a/b": "400",
	})
}

func TestBodyLimitRefusesWithTheRoutesResponseEdits(t *testing.T) {
	r := newRig(t, `routes: [{maxBody: 4B, responseHeaders: {set: {X-Frame-Options: DENY}, remove: [Proxy-Status]}}]`)
	r.expect(outcome, map[string]string{"POST / | Content-Length: 4": "/", "POST / | Content-Length: 5": "413"})

	const chunked = "POST / | Transfer-Encoding: chunked"
	early := r.arrive(head(chunked))
	early.RequestBody.Write([]byte("12345"))
	r.table.Dispatch(early)
	if got := reply(early); !strings.HasPrefix(got, "413 [Content-Type: application/problem+json | X-Frame-Options: DENY]") {
		t.Errorf("a body that was over the limit before routing got %s", got)
	}
	if r.send(chunked).RequestBody.Write([]byte("12345")) {
		t.Error("a chunked body passed the limit after routing")
	}
	if !r.send("GET / | Connection: upgrade | Upgrade: websocket").RequestBody.Write([]byte("12345")) {
		t.Error("a tunnel is held to the body limit")
	}
}

func TestRespondAndRedirect(t *testing.T) {
	newRig(t, `
routes:
  - {name: text, exact: /text, respond: {body: "{route.name} {query.v}"}}
  - {exact: /empty, respond: {status: 403, headers: {X-Why: "{query.v}"}}}
  - {exact: /json, respond: {json: {v: "<{query.v}>", n: 9007199254740993}}}
  - {exact: /raw, respond: {body: '{"v":"{query.v}"}', headers: {content-type: application/ld+json}}}
  - {exact: /page, respond: {body: "<p>{query.v}", headers: {Content-Type: "text/html; charset=utf-8"}}}
  - {template: "/go/{rest...}", redirect: {to: "/{params.rest}?{request.query}", status: 308}}
`).expect(reply, map[string]string{
		"GET /text?v=1":       "200 [Content-Type: text/plain; charset=utf-8] text 1",
		"GET /empty":          "403 [] ",
		"GET /json?v=%22":     `200 [Content-Type: application/json] {"v":"<\">","n":9007199254740993}`,
		"GET /raw?v=%22":      `200 [content-type: application/ld+json] {"v":"\""}`,
		"GET /page?v=%3C":     "200 [Content-Type: text/html; charset=utf-8] <p>&#60;",
		"GET /go//other.test": "308 [Location: /other.test] ", "GET /go/a/b?c=%2B": "308 [Location: /a/b?c=%2B] ",
	})
}
