package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestCORSFieldsAreTheGatewaysOnEveryReply(t *testing.T) {
	eachModel(t, func(r *rig) {
		const origin = "https://app.example.com"
		up := r.upstream().serve(func(c *call) {
			c.send(ok("hello", "Access-Control-Allow-Origin: *", "access-control-expose-headers: X-Secret", "Vary: Accept"))
		})
		g := r.start(`
consumers: {app: {keys: [a-key-of-some-length]}}
defaults: {backend: %q, cors: {allowOrigins: [%q], allowCredentials: true}}
routes:
  - {path: /, methods: [GET, POST], requestHeaders: {set: {Origin: "http://inner"}}}
  - {path: /down, backend: %q, errors: [{statuses: [502], json: {error: down}}]}
  - {path: /keyed, auth: {apiKey: {header: X-Key}}}
  - {path: /inside, allowFrom: [10.0.0.0/8]}
  - {path: /limited, rateLimit: {requests: 1, per: 1h}}`, up.url, origin, r.refusingURL())

		g.do(request("OPTIONS /inside", "Origin: "+origin, "Access-Control-Request-Method: PUT")).expectStatus(403)
		for _, path := range []string{"/keyed", "/limited", "/limited"} {
			preflight := g.do(request("OPTIONS "+path, "Origin: "+origin, "Access-Control-Request-Method: PUT"))
			preflight.expectStatus(204)
			preflight.expectField("Access-Control-Allow-Methods", "PUT")
		}
		refused := g.do(request("OPTIONS /", "Origin: https://other.example.com", "Access-Control-Request-Method: POST"))
		g.expectProblem(refused, 403, "forbidden")
		contains(r, "the logged error", g.logged(refused.id()).Error, "cors.allowOrigins")
		for _, c := range []struct {
			request string
			status  int
		}{
			{"GET /", 200}, {"PUT /", 405}, {"GET /down", 502}, {"GET /keyed", 401}, {"GET /inside", 403},
			{"GET /limited", 200}, {"GET /limited", 429},
		} {
			reply := g.do(request(c.request, "Origin: "+origin))
			reply.expectStatus(c.status)
			reply.expectField("Access-Control-Allow-Origin", origin)
			reply.expectField("Access-Control-Allow-Credentials", "true")
			reply.expectField("Access-Control-Expose-Headers")
			contains(r, "Vary", reply.fields.get("Vary"), "Origin")
		}
		for _, reply := range []*message{g.get("/"), g.get("/", "Origin: https://other.example.com")} {
			reply.expectOK("hello")
			reply.expectField("Access-Control-Allow-Origin")
			reply.expectField("Vary", "Accept", "Origin")
		}
	})
}

func TestBrowserReadsWhatCORSAllowsAndNothingElse(t *testing.T) {
	t.Parallel()
	r := alone(t)
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<!doctype html><p>page") })
	friend, stranger := r.origin(page), r.origin(page)
	g := r.start(`
routes:
  - path: /
    methods: [PUT]
    headers: {X-Version: "2"}
    cors: {allowOrigins: [%q], allowHeaders: [X-Version, Authorization], exposeHeaders: [RateLimit-Remaining], allowCredentials: true}
    rateLimit: {requests: 2, per: 1h}
    respond: {}`, friend)
	b := r.browser()
	visit := func(origin string) {
		b.open(strings.TrimPrefix(origin, "http://"))
		r.eventually("the page to load", func() bool { return b.eval("location.origin + document.readyState") == origin+"complete" })
	}
	fetch := func(method, field string) string {
		return b.eval(fmt.Sprintf(`fetch(%q, {method: %q, credentials: "include", headers: {"X-Version": "2", %q: "x"}}).then(
			r => [r.status, r.headers.get("RateLimit-Remaining"), r.headers.has("X-Request-Id")], () => "blocked")`, g.url(), method, field))
	}

	visit(stranger)
	equal(r, "from another origin", fetch("PUT", "Authorization"), "blocked")
	visit(friend)
	equal(r, "with another method", fetch("DELETE", "Authorization"), "blocked")
	equal(r, "with another field", fetch("PUT", "X-Other"), "blocked")
	for _, want := range []string{"200,1,false", "200,0,false", "429,0,false"} {
		equal(r, "status, exposed field and hidden field", fetch("PUT", "Authorization"), want)
	}
}
