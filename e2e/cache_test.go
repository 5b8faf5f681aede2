package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	cacheFresh = "Cache-Control: max-age=600"
	cacheTag   = `ETag: "v1"`
	// cacheOld makes a cacheFresh reply stale on arrival, so that no test waits for it to age.
	cacheOld = "Age: 601"
)

func cacheDate(offset time.Duration) string {
	return time.Now().Add(offset).UTC().Format(http.TimeFormat)
}

// cacheSays checks the start of a reply's Cache-Status, after the cache's name.
func cacheSays(m *message, want string) *message {
	m.t.Helper()
	if got := m.fields.get("Cache-Status"); !strings.HasPrefix(got, "tandem; "+want) {
		m.t.Fatalf("Cache-Status is %q, want %q", got, want)
	}
	return m
}

// cacheVia sends a request that must reach the upstream, which gives the answer.
func cacheVia(g *gateway, up *upstream, sent, answer string) (seen, reply *message) {
	g.r.Helper()
	c := g.open(sent)
	call := up.next()
	call.finish()
	call.answer(answer)
	return call.message, c.reply()
}

// cacheCounting numbers its replies, and gives them the fields of the request's X-Reply.
func cacheCounting(r *rig) *upstream {
	var count atomic.Int64
	return r.upstream().serve(func(c *call) {
		body, status := fmt.Sprint(count.Add(1)), "200 OK"
		if asked := c.fields.get("X-Status"); asked != "" {
			status = asked + " Asked"
		}
		c.finish()
		c.send(response(status, append(c.fields.values("X-Reply"), length(len(body)))...), body)
	})
}

func cacheAsking(fields string) (lines []string) {
	for field := range strings.SplitSeq(fields, "|") {
		if reply, found := strings.CutPrefix(field, "<"); found {
			field = "X-Reply: " + reply
		}
		if field != "" {
			lines = append(lines, field)
		}
	}
	return lines
}

func TestCacheReusesAReplyOnlyWhereTheRulesAllow(t *testing.T) {
	const fresh = "<" + cacheFresh
	modified := "<Last-Modified: " + cacheDate(-100*time.Hour)
	// A field that begins with < is the reply's.
	rows := []struct {
		first, second string
		reused        bool
	}{
		{fresh, "", true},
		{"", "", false},
		{"<Cache-Control: MAX-AGE=\"0600\"", "", true},
		{"<Cache-Control: max-age=99999999999999999999", "", true},
		{"<Cache-Control: max-age=-1", "", false},
		{`<Cache-Control: x="a, max-age=600", max-age=0`, "", false},
		{"<Cache-Control: max-age=600, s-maxage=0", "", false},
		{"<Cache-Control: max-age=0, s-maxage=600", "", true},
		{fresh + ", private", "", false},
		{fresh + ", no-cache", "", false},
		{fresh + ", no-store", "", false},
		{fresh + ", no-store, must-understand", "", true},
		{fresh + ", must-understand|X-Status: 599", "", false},
		{fresh + "|X-Status: 599", "", true},
		{fresh + "|X-Status: 429", "", false},
		{fresh + "|X-Status: 206", "", false},
		{fresh + "|<Age: 600", "", false},
		{fresh + "|<Age: 0, 600", "", true},
		{fresh + "|<Age: 600, 0", "", false},
		{fresh + "|<Age: 0|<Age: 600", "", true},
		{fresh + "|<Age: 99999999999999999999", "", false},
		{fresh + "|<Age: soon", "", true},
		{fresh + "|<Age: -900", "", true},
		{fresh + "|<Age: 900.5", "", true},
		{fresh + "|<Date: " + cacheDate(-time.Hour), "", false},
		{fresh + "|<Content-Type: text/event-stream", "", false},
		{fresh + "|<Expires: 0", "", true},
		{"<Expires: " + cacheDate(time.Hour), "", true},
		{"<Expires: " + cacheDate(-time.Hour), "", false},
		{"<Expires: Mon Jan  2 15:04:05 2090", "", true},
		{"<Expires: Mon, 02 Jan 2090 5:04:05 GMT", "", false},
		{"<Expires: Monday, 02-Jan-68 15:04:05 GMT", "", true},
		{"<Expires: mon, 02 JAN 2300 15:04:05 gmt", "", true},
		{"<Expires: Mon, 02 Jan 2090 15:04:05 UTC", "", false},
		{"<Expires: Mon, 02  Jan 2090 15:04:05 GMT", "", false},
		{"<Expires: " + cacheDate(time.Hour) + "|<Expires: " + cacheDate(2*time.Hour), "", false},
		{"<Expires: 0|" + modified, "", false},
		{modified, "", true},
		{modified + "|X-Status: 403", "", false},
		{modified + "|Cookie: a=1", "Cookie: a=2", false},
		{"<Cache-Control: no-store|<CDN-Cache-Control: max-age=600;a=1, b=?0", "", true},
		{"<Cache-Control: no-store|<CDN-Cache-Control: max-age=600, &", "", false},
		{fresh + "|<CDN-Cache-Control: private", "", false},
		{fresh + "|<CDN-Cache-Control: no-cache", "", false},
		{"<CDN-Cache-Control: max-age=600|<Age: 900", "", false},
		{"<CDN-Cache-Control: max-age=0|<Expires: " + cacheDate(time.Hour), "", false},
		{`<CDN-Cache-Control: max-age="600"`, "", false},

		{fresh, "Cache-Control: no-cache", false},
		{fresh, "Pragma: no-cache", false},
		{fresh + "|Cache-Control: no-store", "", false},
		{fresh + "|<Age: 100", "Cache-Control: max-age=50", false},
		{fresh + "|<Age: 100", "Cache-Control: min-fresh=550", false},
		{fresh + "|<Age: 700", "Cache-Control: max-stale=500", true},
		{fresh + "|<Age: 700", "Cache-Control: max-stale=50", false},
		{fresh + ", must-revalidate|<Age: 700", "Cache-Control: max-stale", false},
		{fresh, `If-Match: "v1"`, false},

		{fresh + "|<Vary: A, b|A: 1|B: 2|B: 3", "b: 2, 3|a: 1|C: 4", true},
		{fresh + "|<Vary: A|A: 1", "A: 2", false},
		{fresh + "|<Vary: A|A:", "", false},
		{fresh + "|<Vary: A, *", "", false},
		{fresh + "|<Vary: Accept-Encoding|Accept-Encoding: gzip,BR", "Accept-Encoding: gzip, br", true},
		{fresh + "|<Content-Encoding: gzip|Accept-Encoding: gzip", "", false},
		{fresh + "|<Access-Control-Allow-Origin: http://a|Origin: http://a", "Origin: http://b", false},

		{fresh + "|Authorization: a", "Authorization: b", false},
		{fresh + "|Authorization: a", "", false},
		{fresh, "Authorization: a", false},
		{fresh + ", public|Authorization: a", "Authorization: b", true},
		{fresh + ", must-revalidate|Authorization: a", "Authorization: a", true},
		{fresh + ", must-revalidate|Authorization: a", "Authorization: b", false},
		{fresh + "|Cookie: a=1", "Cookie: a=1", true},
		{fresh + "|Cookie: a=1", "Cookie: a=2", false},
		{fresh + "|Cookie: a=1", "", false},
		{fresh + ", public|Cookie: a=1", "Cookie: a=2", true},
		{fresh, "Cookie: a=1", true},
		{fresh + "|X-Api-Key: a", "X-Api-Key: b", false},
		{fresh + "|X_Api_Key: a", "", false},
		{fresh + "|<Vary: X-User|X_User: a", "", false},
		{fresh + "|<Vary: X-User|X_User: a", "X-User: a", false},
		{fresh + "|X_Original_URL: /other", "", false},
		{fresh + "|<Set-Cookie: a=1", "", false},
		{fresh + "|X-Forwarded-Host: other", "", false},
		{fresh + "|X-Forwarded-Proto: ftp", "", false},
		{fresh + "|X-Original-URL: /other", "", false},
		{fresh + "|Forwarded: for=a;host=other", "Forwarded: for=a;host=this", false},
		{fresh + "|Forwarded: for=a;host=this|X-Forwarded-For: 192.0.2.1", "Forwarded: for=b;host=this", true},
	}
	eachModel(t, func(r *rig) {
		g := r.start("clientIP: {trustedProxies: [127.0.0.1]}\nroutes: [{backend: %q, cache: {}}]", cacheCounting(r).url)
		for i, row := range rows {
			target := fmt.Sprint("/", i)
			first, second := g.get(target, cacheAsking(row.first)...), g.get(target, cacheAsking(row.second)...)
			equal(r, fmt.Sprintf("after %q, %q is answered from the store", row.first, row.second), first.body == second.body, row.reused)
		}
	})
}

func TestCacheStoresNoFieldThatBelongsToOneRequest(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, "cache: {}", "cors: {allowOrigins: [http://a.test, http://b.test]}")
		_, first := cacheVia(g, up, request("GET /", "Origin: http://a.test"), ok("one", `Cache-Control: public, max-age=600, private="X-Mine"`,
			"Set-Cookie: a=1", "X-Mine: 1", "RateLimit-Remaining: 4", "X-Kept: 1", "X-Kept: 2", "Age: 100"))
		cacheSays(first, "fwd=uri-miss; stored").expectField("Set-Cookie", "a=1")
		second := cacheSays(g.get("/", "Origin: http://b.test", "X-Request-Id: mine"), "hit; ttl=")
		second.expectOK("one")
		for _, name := range []string{"Set-Cookie", "X-Mine", "RateLimit-Remaining"} {
			second.expectField(name)
		}
		second.expectField("X-Kept", "1", "2")
		second.expectField("X-Request-Id", "mine")
		second.expectField("Access-Control-Allow-Origin", "http://b.test")
		if age, err := strconv.Atoi(second.fields.get("Age")); err != nil || age < 100 || age > 200 {
			r.Fatalf("Age is %q, want a little over 100", second.fields.get("Age"))
		}
	})
}

func TestCachePassesInterimRepliesOnAndStoresOnlyTheFinalOne(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, "cache: {}")
		c := g.open(request("GET /"))
		up.next().answer(response("103 Early Hints", "Link: </a>; rel=preload"), ok("one", cacheFresh))
		c.head().expectStatus(103)
		c.reply().expectOK("one")
		cacheSays(g.open(request("GET /")).head(), "hit").expectField("Link")
	})
}

func TestCacheAnswersConditionsRangesAndHEAD(t *testing.T) {
	eachTransport(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, "cache: {}")
		changed := cacheDate(-time.Hour)
		cacheVia(g, up, request("GET /"), ok("0123456789", cacheFresh, cacheTag, "Last-Modified: "+changed))
		for fields, want := range map[string]string{
			`If-None-Match: "a,b", W/"v1"`:                      "304  ",
			`If-None-Match: "v0"|If-Modified-Since: ` + changed: "200 0123456789 ",
			"If-Modified-Since: " + changed:                     "304  ",
			"If-Modified-Since: " + cacheDate(-2*time.Hour):     "200 0123456789 ",
			"Range: bytes=2-4":                                  "206 234 bytes 2-4/10",
			"Range: bytes=8-":                                   "206 89 bytes 8-9/10",
			"Range: bytes=-3":                                   "206 789 bytes 7-9/10",
			"Range: bytes=9-99999999999999999999":               "206 9 bytes 9-9/10",
			"Range: bytes=10-":                                  "416  bytes */10",
			"Range: bytes=-0":                                   "416  bytes */10",
			"Range: bytes=4-2":                                  "200 0123456789 ",
			"Range: bytes=0-1,3-4":                              "200 0123456789 ",
			`Range: bytes=0-0|If-Range: "v1"`:                   "206 0 bytes 0-0/10",
			"Range: bytes=0-0|If-Range: " + changed:             "206 0 bytes 0-0/10",
			`Range: bytes=0-0|If-Range: W/"v1"`:                 "200 0123456789 ",
		} {
			reply := cacheSays(g.get("/", cacheAsking(fields)...), "hit")
			equal(r, fields, fmt.Sprint(reply.status(), " ", reply.body, " ", reply.fields.get("Content-Range")), want)
		}
		cacheSays(g.open(request("HEAD /")).finalHead(), "hit").expectField("Content-Length", "10")
		g.get("/other", "Cache-Control: only-if-cached").expectStatus(504)
		equal(r, "upstream requests", up.requests.Load(), 1)
	})
}

func TestCacheValidatesAStaleReplyAndUpdatesItsFields(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, "cache: {}")
		cacheVia(g, up, request("GET /"), ok("one", cacheFresh, cacheOld, cacheTag, "X-Old: 1", "X-Both: 1"))
		seen, reply := cacheVia(g, up, request("GET /", `If-None-Match: "v0"`),
			response("304 Not Modified", cacheTag, "X-Both: 2", "Cache-Control: public, max-age=600", "Set-Cookie: a=1"))
		seen.expectField("If-None-Match", `"v1"`)
		cacheSays(reply, "fwd=stale; fwd-status=304").expectOK("one")
		reply.expectField("Set-Cookie", "a=1")
		reply = cacheSays(g.get("/"), "hit")
		reply.expectField("X-Old", "1")
		reply.expectField("X-Both", "2")
		reply.expectField("Set-Cookie")

		_, reply = cacheVia(g, up, request("GET /", "Cache-Control: no-cache"), response("304 Not Modified", "Cache-Control: private"))
		cacheSays(reply, "fwd=request").expectOK("one")
		seen, _ = cacheVia(g, up, request("GET /"), ok("two", cacheFresh, cacheTag))
		seen.expectField("If-None-Match")

		c := g.open(request("HEAD /", "Cache-Control: no-cache"))
		up.next().answer(response("200 OK", cacheFresh, `ETag: "v2"`))
		c.finalHead().expectStatus(200)
		g.get("/", "Cache-Control: only-if-cached").expectStatus(504)
	})
}

func TestCacheWorksBehindCompression(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, "cache: {}", "compress: {}")
		body := strings.Repeat(compressible, 30)
		cacheVia(g, up, request("GET /", compressGzip), ok(body, cacheFresh, cacheTag, compressText))
		cacheSays(g.get("/"), "hit").expectOK(body)
		reply := cacheSays(g.open(request("GET /", compressGzip)).finalHead(), "hit")
		decompressed(reply, "gzip").finish().expectOK(body)
		again := g.get("/", compressGzip, "If-None-Match: "+reply.fields.get("ETag"))
		again.expectStatus(304)
		again.expectField("ETag", `W/"v1~gzip"`)
	})
}

func TestUnsafeRequestsInvalidateEveryVariantAndWhatTheyName(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start("routes: [{methods: [GET], backend: %q, cache: {}}, {backend: %[1]q, cache: {}}]", cacheCounting(r).url)
		get := func(target, variant string) *message {
			return g.get(target, "A: "+variant, "X-Reply: Vary: A", "X-Reply: "+cacheFresh)
		}
		for _, target := range []string{"/a", "/a?q", "/b", "/c"} {
			get(target, "1")
			get(target, "2")
		}
		g.do(post("/a", "x", "X-Status: 500"))
		cacheSays(get("/a", "1"), "hit")
		cacheSays(g.do(post("/%61", "x", "X-Reply: Location: b", "X-Reply: Content-Location: http://elsewhere/c")), "fwd=method")
		cacheSays(get("/a", "1"), "fwd=uri-miss")
		cacheSays(get("/a", "2"), "fwd=vary-miss")
		cacheSays(get("/b", "2"), "fwd=uri-miss")
		cacheSays(get("/c", "1"), "hit")
		cacheSays(get("/a?q", "1"), "hit")
	})
}

func TestAReplyThatAWriteOvertookIsNotStored(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, "cache: {}")
		reader := g.open(request("GET /"))
		slow := up.next()
		cacheVia(g, up, post("/", "new"), ok(""))
		slow.answer(ok("old", cacheFresh))
		reader.reply().expectOK("old")
		g.get("/", "Cache-Control: only-if-cached").expectStatus(504)
	})
}

func TestAStaleReplyIsServedWhileOneCallRenewsIt(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.start("routes: [{cache: {}, split: [{backend: %q, weight: 1}]}]", up.url)
		cacheVia(g, up, request("GET /"), ok("one", cacheFresh+", stale-while-revalidate=600", cacheOld, cacheTag))
		cacheSays(g.get("/", "Range: bytes=0-0"), "hit; ttl=-").expectStatus(206)
		g.get("/").expectOK("one")
		renewal := up.next()
		renewal.expectField("If-None-Match", `"v1"`)
		renewal.expectField("Range")
		renewal.answer(ok("two", cacheFresh))
		r.eventually("the renewed reply", func() bool { return g.get("/").body == "two" })
		equal(r, "upstream requests", up.requests.Load(), 2)
	})
}

func TestAStaleReplyStandsInForAFailureOnlyWhereAllowed(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream().serve(func(c *call) {
			if status := c.fields.get("X-Fail"); status == "close" {
				c.close()
			} else if status != "" {
				c.send(response(status+" Failed", length(0)))
			} else {
				c.send(ok("stale", cacheFresh+c.fields.get("X-More"), cacheOld))
			}
		})
		g := r.start(`defaults: {backend: %q}
routes: [{path: /plain, cache: {}}, {path: /set, cache: {staleIfError: 1h}}, {path: /off, cache: {staleIfUnreachable: none}}]`, up.url)
		for i, row := range []struct {
			path, more, failure string
			want                int
		}{
			{"/plain", "", "503", 503},
			{"/plain", ", stale-if-error=600", "503", 200},
			{"/plain", ", stale-if-error=600", "404", 404},
			{"/plain", ", stale-if-error=1", "503", 503},
			{"/set", "", "500", 200},
			{"/set", ", must-revalidate", "500", 500},
			{"/set", "", "close", 200},
			{"/plain", "", "close", 200},
			{"/plain", ", proxy-revalidate", "close", 502},
			{"/off", "", "close", 502},
		} {
			target := fmt.Sprint(row.path, "/", i)
			r.eventually("a stored reply", func() bool { return g.get(target, "X-More: "+row.more).body == "stale" })
			equal(r, fmt.Sprint(row), g.get(target, "X-Fail: "+row.failure).status(), row.want)
		}
	})
}

func TestCacheStreamsWhatItStoresAndKeepsNoCutOrLargeBody(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, "cache: {maxObject: 100KiB}")
		large := strings.Repeat("0123456789", 100_000)
		for target, rest := range map[string]string{"/whole": "end", "/large": large, "/cut": ""} {
			c := g.open(request("GET " + target))
			call := up.next()
			call.send(response("200 OK", cacheFresh, chunked), chunk("start"))
			reply := c.finalHead()
			reply.expectNext("start")
			if rest == "" {
				call.close()
				reply.expectBroken("")
				continue
			}
			sending := spawn(func(t failer) { call.reportTo(t).answer(chunk(rest), "0\r\n\r\n") })
			reply.expectNext(rest)
			reply.finish()
			r.wait(sending)
		}
		g.get("/whole").expectOK("startend")
		g.get("/large", "Cache-Control: only-if-cached").expectStatus(504)
		g.get("/cut", "Cache-Control: only-if-cached").expectStatus(504)
	})
}
