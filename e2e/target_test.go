package e2e

import (
	"strings"
	"testing"
)

func TestTargetReachesUpstreamByteForByte(t *testing.T) {
	eachTransport(t, func(r *rig) {
		g := r.proxy(r.upstream().serve(echo).url)
		for _, target := range []string{
			"/", "/a/", "/a//b", "//a", "/get/https://h/x", "/s?z=1;2&a=x%20y", "/s?", "/s??a", "/s?a=1&a=2&&b&=c",
			"/s?q=a+b%2Bc", "/s?p=/../x/./y", "/%2F/x", "/a%2fb", "/%41%7e", "/a%20b", "/caf%C3%A9", "/%25", "/%252e%252e/x",
			"/a;v=1/b", "/a:b@c,d=e+f!$'()*", "/.well-known/x", "/..a/b../...", "/a/..%2Fb", "/s?ids[]=1&f={a|b}", "/s?p=100%",
			"/" + strings.Repeat("long/", 3000),
		} {
			equal(r, "request line", g.get(target).seen().line, "GET "+target+" HTTP/1.1")
		}
	})
}

func TestOnlyDotSegmentsAreResolvedForTheUpstream(t *testing.T) {
	eachTransport(t, func(r *rig) {
		g := r.proxy(r.upstream().serve(echo).url)
		for target, want := range map[string]string{
			"/a/./b":          "/a/b",
			"/a/x/../b?q=../": "/a/b?q=../",
			"/a/x/%2e%2E/%41": "/a/%41",
			"/a/x/.%2e/b%2Fc": "/a/b%2Fc",
			"/a/b/..":         "/a/",
			"/a/b/.":          "/a/b/",
			"/../../a":        "/a",
		} {
			equal(r, "upstream's target for "+target, g.get(target).seen().target(), want)
		}
	})
}

func TestRewriteKeepsTheRestOfTheTarget(t *testing.T) {
	eachTransport(t, func(r *rig) {
		g := r.start(`
routes:
  - {path: /mq, rewrite: {prefix: /}, backend: %[1]q}
  - {path: /old, rewrite: {prefix: /v1}, backend: %[1]q}
  - {template: "/users/{id}", rewrite: {path: "/u/{params.id}/card"}, backend: %[1]q}
  - {path: /s, rewrite: {query: {set: {k: v}}}, backend: %[1]q}
  - {path: /drop, rewrite: {query: {remove: [token]}}, backend: %[1]q}
`, r.upstream().serve(echo).url)
		for _, row := range []struct{ target, want string }{
			{"/mq/api/q/%2F/x", "/api/q/%2F/x"},
			{"/mq/a//b%20c?z=1;2", "/a//b%20c?z=1;2"},
			{"/mq", "/"},
			{"/mq/", "/"},
			{"/mq?x=1", "/?x=1"},
			{"/%6dq/%41", "/%41"},
			{"//mq/a", "/a"},
			{"/old", "/v1"},
			{"/old/", "/v1/"},
			{"/old/a/b?x=%2B", "/v1/a/b?x=%2B"},
			{"/users/42?x=1", "/u/42/card?x=1"},
			{"/users/a%2Fb%3Fc%20d", "/u/a%2Fb%3Fc%20d/card"},
			{"/s", "/s?k=v"},
			{"/s?q=a%2Bb", "/s?q=a%2Bb&k=v"},
			{"/s?z=1;2&a=x+y%20", "/s?z=1;2&a=x+y%20&k=v"},
			{"/s?k=1&k=2", "/s?k=v"},
			{"/drop?b=%2B&token=1&a=2&token=3", "/drop?b=%2B&a=2"},
			{"/drop?%74oken=1&tokens=2", "/drop?tokens=2"},
		} {
			r.run(row.target, func() {
				equal(r, "request line", g.do(request("PUT "+row.target, length(0))).seen().line, "PUT "+row.want+" HTTP/1.1")
			})
		}
	})
}

// RFC 9112, section 3.2.2: the target's authority replaces Host. It chooses a
// route, never where the gateway connects.
func TestAbsoluteFormTargetIsRoutedLikeAnyOther(t *testing.T) {
	eachModel(t, func(r *rig) {
		named := r.upstream()
		g := r.start(`
routes:
  - {hosts: [localhost], path: /, respond: {status: 200, body: local}}
  - {path: /, backend: %q}
`, r.upstream().serve(echo).url)
		for suffix, want := range map[string]string{"/a//b?q=%2B": "/a//b?q=%2B", "": "/", "?q=1": "/?q=1"} {
			seen := g.get(named.url+suffix, "Host: localhost").seen()
			equal(r, "upstream's target", seen.target(), want)
			seen.expectField("Host", named.addr)
		}
		equal(r, "connections to the server that the target names", named.accepted.Load(), 0)
	})
}

func TestAsteriskOptionsIsAnsweredByTheGateway(t *testing.T) {
	eachTransport(t, func(r *rig) {
		up := r.upstream().serve(echo)
		c := r.proxy(up.url).dial()
		c.do(request("OPTIONS *")).expectOK("")
		equal(r, "request line", c.do(request("OPTIONS /")).seen().line, "OPTIONS / HTTP/1.1")
		equal(r, "requests upstream", up.requests.Load(), 1)
	})
}

func TestAnyMethodIsRelayedWithItsBody(t *testing.T) {
	eachTransport(t, func(r *rig) {
		c := r.proxy(r.upstream().serve(echo).url).dial()
		for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND", "M-SEARCH", "QUERY", "get"} {
			seen := c.do(request(method+" /", length(4)), "body").seen()
			equal(r, "method", seen.method(), method)
			equal(r, "body of "+method, seen.body, "body")
		}
	})
}
