package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestEachCallAndForwardAuthHasASpanThatItsUpstreamJoins(t *testing.T) {
	eachModel(t, func(r *rig) {
		c, u := r.collector("http/protobuf"), r.upstream()
		r.env = []string{"KEY=hush"}
		g := r.start(`
tracing: {endpoint: %q}
backends: {up: {endpoints: %q}}
routes:
  - name: page
    auth: {forward: {backend: up, path: /auth, sendHeaders: [Cookie]}}
    compose:
      onError: partial
      calls:
        good: {backend: up, path: "/good?key=${KEY}"}
        bad: {backend: up, path: /bad, after: good, query: {key2: "${KEY}"}}
`, c.url, u.url)
		client := g.open(request("GET /", fromCaller, "tracestate: a=1"))
		sent := map[string]*call{}
		for _, step := range [][2]string{{"auth", ok("")}, {"good", ok("{}")}, {"bad", response("500 Oops", length(0))}} {
			sent[step[0]] = u.next()
			sent[step[0]].answer(step[1])
		}
		reply := client.reply()
		g.stop()

		spans := c.traceOf(reply.id())
		find := func(parent, name string) span {
			i := slices.IndexFunc(spans, func(s span) bool { return s.parent == parent && s.name == name })
			if i < 0 {
				r.Fatalf("no span %q under %s among %v", name, parent, spans)
			}
			return spans[i]
		}
		server := find(callerSpan, "GET page")
		server.expectTags(r, "tandem.reason", "incomplete")
		for name, errorType := range map[string]string{"auth": "", "good": "", "bad": "500"} {
			own := find(server.id, "page ("+name+")")
			own.expectTags(r, "tandem.backend", "up", "error.type", errorType)
			attempt := find(own.id, "GET")
			attempt.expectTags(r, "url.full", u.url+strings.ReplaceAll(sent[name].target(), "hush", "REDACTED"))
			sent[name].expectField("traceparent", traceparentOf(attempt))
			sent[name].expectField("tracestate", "a=1")
		}
	})
}
