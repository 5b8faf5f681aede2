package e2e

import (
	"strconv"
	"strings"
	"testing"
)

// limitStatuses sends the same request n times.
func (g *gateway) limitStatuses(n int, target string, fields ...string) string {
	g.r.Helper()
	var statuses []string
	for range n {
		statuses = append(statuses, strconv.Itoa(g.get(target, fields...).status()))
	}
	return strings.Join(statuses, " ")
}

func TestCallerOverItsRateIsRefusedAndToldWhenToReturn(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start(`
defaults: {backend: %q}
routes:
  - {path: /, rateLimit: {requests: 24, per: 1d, burst: 2}}
  - {path: /shop, rateLimit: {requests: 1, per: 1h, key: all, status: 503, headers: false}}
  - {path: /quick, rateLimit: {requests: 1, per: 50ms}}`, r.upstream().serve(says("hello")).url)

		first := g.get("/")
		first.expectOK("hello")
		first.expectField("RateLimit-Policy", `"default";q=24;w=86400`)
		first.expectField("RateLimit", `"default";r=1;t=3600`)
		first.expectField("RateLimit-Limit", "2")
		first.expectField("RateLimit-Remaining", "1")
		first.expectField("RateLimit-Reset", "3600")
		first.expectField("Retry-After")
		g.get("/").expectField("RateLimit-Remaining", "0")
		refused := g.get("/")
		g.expectProblem(refused, 429, "rate_limited")
		wait := refused.fields.get("Retry-After")
		if seconds, _ := strconv.Atoi(wait); seconds < 3500 || seconds > 3600 {
			r.Fatalf("Retry-After is %q, want about an hour", wait)
		}
		refused.expectField("RateLimit", `"default";r=0;t=`+wait)

		g.get("/shop").expectField("RateLimit")
		refused = g.get("/shop")
		g.expectProblem(refused, 503, "rate_limited")
		equal(r, "digits of Retry-After", len(refused.fields.get("Retry-After")), 4)

		r.eventually("the bucket to run out", func() bool { return g.get("/quick").status() == 429 })
		r.eventually("the bucket to fill", func() bool { return g.get("/quick").status() == 200 })
	})
}

func TestBucketsOutliveAReloadUnlessTheirRateChanges(t *testing.T) {
	eachModel(t, func(r *rig) {
		const config = `
defaults: {respond: {}, rateLimit: {requests: 1, per: 1h}}
routes:%s
  - {path: /kept}
  - {path: /raised, rateLimit: {requests: %d}}`
		s := r.site(config, "", 1)
		equal(r, "/kept", s.limitStatuses(2, "/kept"), "200 429")
		equal(r, "/raised", s.limitStatuses(2, "/raised"), "200 429")
		s.reload(config, "\n  - {path: /kept, methods: [POST]}", 2)
		equal(r, "/kept", s.limitStatuses(1, "/kept"), "429")
		equal(r, "/raised", s.limitStatuses(3, "/raised"), "200 200 429")
		s.do(post("/kept", "")).expectStatus(200)
	})
}
