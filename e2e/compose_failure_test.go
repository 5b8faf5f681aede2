package e2e

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

func composeEncoded(t failer, coding, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser
	var err error
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "br":
		w = brotli.NewWriterLevel(&out, 1)
	default:
		w, err = zstd.NewWriter(&out)
	}
	must(t, err)
	_, err = io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return ok(out.String(), "Content-Encoding: "+coding)
}

func TestCallsTakeCompressedEmptyAndLargeRepliesAndFailOnOthersByName(t *testing.T) {
	eachModel(t, func(r *rig) {
		large := `"` + strings.Repeat("x", mib-2) + `"`
		deep := strings.Repeat("[", 64) + strings.Repeat("]", 64)
		type row struct{ reply, result, fault string }
		rows := map[string]row{
			"empty":    {ok("", "Content-Encoding: gzip"), "null", ""},
			"large":    {ok(large), large, ""},
			"deep":     {ok(deep), deep, ""},
			"larger":   {ok(large + " "), "", "its reply is larger than maxReply"},
			"deeper":   {ok("[" + deep + "]"), "", "its reply nests deeper than 64 levels"},
			"html":     {ok("<html>"), "", "its reply is not JSON"},
			"two":      {ok("{} {}"), "", "its reply is not JSON"},
			"corrupt":  {ok("{}", "Content-Encoding: gzip"), "", "its reply cannot be decompressed"},
			"coding":   {ok("{}", "Content-Encoding: lzma"), "", "its reply has an unknown Content-Encoding"},
			"redirect": {response("302 Found", length(0)), "", "status 302"},
		}
		for _, coding := range []string{"gzip", "deflate", "br", "zstd"} {
			rows[coding] = row{composeEncoded(r, coding, `[1]`), "[1]", ""}
			rows[coding+"-bomb"] = row{composeEncoded(r, coding, strings.Repeat(" ", 4*mib)), "", "its reply is larger than maxReply"}
		}
		replies := map[string]string{}
		for name, row := range rows {
			replies["/"+name] = row.reply
		}
		g := r.composing(r.composeAnswers(replies), `calls: {one: {backend: up, path: "/{params.id}", into: v}}`)
		for name, row := range rows {
			r.run(name, func() {
				if reply := g.get("/" + name); row.fault == "" {
					reply.expectOK(`{"v":` + row.result + `}`)
				} else {
					g.expectProblem(reply, 502, "call_failed")
					contains(r, "detail", reply.body, "call one: "+row.fault)
				}
			})
		}
	})
}

func TestAFailedCallCancelsTheRestAndShowsNoAddress(t *testing.T) {
	eachModel(t, func(r *rig) {
		u, down := r.upstream(), r.refusingURL()
		g := r.composing(u, `calls: {a: {backend: up, path: /a}, slow: {backend: up, path: /slow}, down: {backend: "`+down+`", after: a}}`)
		client := g.open(request("GET /1"))
		calls := composeTake(u, 2)
		calls["/a"].answer(ok("{}"))
		reply := client.reply()
		g.expectProblem(reply, 502, "call_failed")
		reply.expectField("X-Gateway-Incomplete", "down")
		equal(r, "the reply shows an address", strings.Contains(reply.raw+reply.body, "127.0.0.1"), false)
		contains(r, "the log", g.stdout.String(), "call down: connect_failed: connect")
		calls["/slow"].expectClosed()
	})
}

func TestOptionalCallsFallBackAndTheirDependentsFollow(t *testing.T) {
	eachModel(t, func(r *rig) {
		u := r.composeAnswers(map[string]string{"/good": ok(`{"good":1}`), "/plans/free": ok(`"free plan"`), "/array": ok(`[]`)})
		g := r.composing(u, `calls:
  plan: {backend: up, path: "/plans/{calls.account.plan}", into: plan}
  good: {backend: up, path: /good}
  account: {backend: up, path: /missing, into: account, fallback: {plan: free}}
  ads: {backend: up, path: /array, optional: true}
  more: {backend: up, path: /good, after: ads, into: more, optional: true}`)
		reply := g.get("/1")
		reply.expectOK(`{"plan":"free plan","good":1,"account":{"plan":"free"}}`)
		reply.expectField("X-Gateway-Incomplete", "account, ads, more")
		reply.expectField("Cache-Control", "no-store")
		g.expectLogged(reply.id(), 200, "incomplete")
		contains(r, "the log", g.stdout.String(), "call account: status 404; call ads: its result is not an object, and it has no into; call more: it needs ads")
	})
}

func TestEachTimeLimitOfACompositionEndsItWith504(t *testing.T) {
	eachModel(t, func(r *rig) {
		u := r.upstream().serve(func(c *call) { c.send(response("200 OK", length(9)), "{"); c.awaitClose() })
		for _, g := range []*gateway{
			r.composing(u, "timeout: 50ms\ncalls: {a: {backend: up}}"),
			r.composing(u, "calls: {a: {backend: up}}", "timeouts: {request: 50ms}"),
			r.composing(u, "calls: {a: {backend: up, timeout: 50ms}}"),
		} {
			g.expectProblem(g.get("/1"), 504, "call_timeout")
		}
	})
}

func TestAClientThatLeavesCancelsEveryCall(t *testing.T) {
	eachModel(t, func(r *rig) {
		u := r.upstream()
		g := r.composing(u, "timeout: 1h\ncalls: {a: {backend: up, path: /a}, b: {backend: up, path: /b}, c: {backend: up, after: a}}")
		client := g.open(request("GET /1", "X-Request-Id: leaver"))
		calls := composeTake(u, 2)
		client.close()
		for _, c := range calls {
			c.expectClosed()
		}
		g.expectLogged("leaver", 499, "client_abort")
		equal(r, "requests upstream", u.requests.Load(), 2)
	})
}

func TestACallHasItsOwnRetryAndHedge(t *testing.T) {
	eachModel(t, func(r *rig) {
		u := r.upstream()
		g := r.composing(u, `calls:
  a: {backend: up, method: PUT, json: [1], retry: {attempts: 2}}
  b: {backend: up, after: a, hedge: {after: 10ms, budget: 1}}`)
		client := g.open(request("GET /1"))
		u.next().answer(response("503 Busy", length(0)))
		again := u.next()
		again.answer(ok(`{"a":1}`))
		equal(r, "the body sent again", again.body, "[1]")
		slow := u.next()
		u.next().answer(ok(`{"b":2}`))
		client.reply().expectOK(`{"a":1,"b":2}`)
		slow.awaitClose()
	})
}
