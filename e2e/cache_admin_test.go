package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func cacheGet(a administered, host, target string) *message {
	a.r.Helper()
	return a.do(section("GET "+target+" HTTP/1.1", "Host: "+host, cachePublic, "X-Api-Key: ann-key"))
}

func TestPurgeRemovesWhatItSelectsAndNothingElse(t *testing.T) {
	eachModel(t, func(r *rig) {
		a := r.administered("defaults: {backend: %q, cache: {}}\nroutes: [{name: a, path: /a}, {name: b, path: /b}]", cacheCounting(r).url)
		stored := [][2]string{{"one", "/a"}, {"one", "/a?q=1"}, {"one", "/a/x"}, {"two", "/a"}, {"two", "/b"}}
		misses := func() (marks string) {
			for _, at := range stored {
				marks += map[bool]string{true: "-", false: "x"}[strings.Contains(cacheGet(a, at[0], at[1]).fields.get("Cache-Status"), "hit")]
			}
			return marks
		}
		equal(r, "first misses", misses(), "xxxxx")
		for selection, want := range map[string]string{
			`{"url": "https://ONE:443/%61"}`: "x----",
			`{"url": "http://one/a?q=1"}`:    "-x---",
			`{"url": "/a"}`:                  "x--x-",
			`{"prefix": "http://one"}`:       "xxx--",
			`{"prefix": "/a/"}`:              "--x--",
			`{"route": "b"}`:                 "----x",
			`{"all": true}`:                  "xxxxx",
			`{"url": "/none"}`:               "-----",
		} {
			a.ask("POST /api/cache/purge", selection).expectOK(fmt.Sprintf("{\"purged\":%d}\n", strings.Count(want, "x")))
			equal(r, "misses after "+selection, misses(), want)
		}
		for _, selection := range []string{`{}`, `{"all": false}`, `{"url": "/a", "all": true}`, `{"url": "one/a"}`, `{"route": "c"}`} {
			a.ask("POST /api/cache/purge", selection).expectStatus(422)
		}
		equal(r, "misses after refusals", misses(), "-----")
		a.awaitSeries("cache_entries 5")
		a.ask("POST /api/cache/purge", `{"all": true}`).expectStatus(200)
		a.awaitSeries("cache_entries 0", "cache_bytes 0")
	})
}

func TestStoredRepliesSurviveAReloadUnlessTheirBackendOrAuthChanges(t *testing.T) {
	eachModel(t, func(r *rig) {
		const config = "%sconsumers: {ann: {keys: ann-key}}\nroutes: [{name: a, backend: %q, cache: {}, auth: {apiKey: {}, %s}}]"
		one, two := cacheCounting(r).url, cacheCounting(r).url
		a := r.administered(config, "", one, "realm: a")
		cacheGet(a, "h", "/")
		for _, step := range [][4]string{
			{"accessLog: none\n", one, "realm: a", "hit"},
			{"", two, "realm: a", "fwd=uri-miss"},
			{"", two, "realm: a, hideCredentials: true", "fwd=uri-miss"},
		} {
			a.write(config, step[0], step[1], step[2])
			a.ask("POST /api/reload", "").expectStatus(200)
			cacheSays(cacheGet(a, "h", "/"), step[3])
		}
	})
}

func TestTheStoreStaysWithinCacheSize(t *testing.T) {
	eachModel(t, func(r *rig) {
		body := strings.Repeat("x", 20<<10)
		up := r.upstream().serve(func(c *call) { c.send(ok(body, cacheFresh)) })
		a := r.administered("cacheSize: 256KiB\nroutes: [{backend: %q, cache: {}}]", up.url)
		c := a.dial()
		for i := range 100 {
			c.do(request(fmt.Sprint("GET /", i))).expectOK(body)
		}
		r.eventually("evictions down to the limit", func() bool {
			usage := adminRead[struct{ Bytes, Entries, Evictions int }](a, "/api/cache")
			return usage.Bytes <= 256<<10 && usage.Bytes > usage.Entries*len(body) && usage.Entries > 0 && usage.Entries+usage.Evictions == 100
		})
	})
}

func TestExplainShowsTheCacheAndWhatItsKeyIncludes(t *testing.T) {
	eachModel(t, func(r *rig) {
		a := r.administered(`routes: [{backend: %q, cache: {defaultTTL: 5m}, requestHeaders: {set: {X-From: "{client.ip}", X-Trace: "{request.id}"}}}]`, r.refusingURL())
		contains(r, "the explanation", a.ask("POST /api/explain", `{"url": "/"}`).body,
			"defaultTTL 5m", `the key includes X-From\n`, "Cache-Status: tandem; fwd=uri-miss")
	})
}
