package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// krakend runs examples/krakend.yaml with u as each of its backends. Later variables replace earlier ones.
func (r *rig) krakend(u *upstream, variables ...string) *gateway {
	r.env = append([]string{
		"MODEL=" + r.model, "LISTEN=127.0.0.1:0", "ADMIN=127.0.0.1:0", "DEADLINE=1m",
		"GITHUB=" + u.url, "COINS=" + u.url, "FAKE_API=" + u.url, "JWKS=" + r.krakendIssuer(),
	}, variables...)
	return r.launch("run", "--config", filepath.Join(moduleRoot, "examples", "krakend.yaml"))
}

func (r *rig) krakendIssuer() string {
	issuer := new(authIssuer)
	issuer.publish("k1", authRSA())
	return r.origin(issuer) + "/keys"
}

func TestKrakenDMergesTwoCallsThatRunAtOnce(t *testing.T) {
	eachModel(t, func(r *rig) {
		u := r.upstream()
		client := r.krakend(u).open(request("GET /git/ann"))
		calls := composeTake(u, 2)
		calls["/users/ann/repos"].answer(ok(`[{"name":"one"}]`))
		calls["/users/ann"].answer(ok(`{"id":1,"name":"Ann","blog":"ann.test"}`))
		client.reply().expectOK(`{"user":{"name":"Ann","website":"ann.test"},"repos":[{"name":"one"}]}`)
	})
}

func TestKrakenDAnswersWithWhatIsReadyAtTheDeadline(t *testing.T) {
	eachModel(t, func(r *rig) {
		u := r.upstream()
		g := r.krakend(u, "DEADLINE=")
		began := time.Now()
		client := g.open(request("GET /git/ann"))
		calls := composeTake(u, 2)
		calls["/users/ann"].answer(ok(`{"name":"Ann"}`))
		reply := client.reply()
		reply.expectOK(`{"user":{"name":"Ann"}}`)
		reply.expectField("X-Gateway-Incomplete", "repos")
		equal(r, "the reply waited for the deadline", time.Since(began) >= 3*time.Second, true)
		calls["/users/ann/repos"].expectClosed()
	})
}

func TestKrakenDSendsOnlyWhatIsListedAndTrimsEachElement(t *testing.T) {
	eachModel(t, func(r *rig) {
		u := r.upstream()
		client := r.krakend(u).open(request("GET /cryptos/eur?vs_currency=usd&page=2;x=1&debug=1", "Cookie: s=1", "Authorization: Basic eDp5", "Accept-Language: sv"))
		c := u.next()
		c.answer(ok(`[{"id":"btc","image":"b.png","roi":null},{"roi":{"times":2},"id":"eth"}]`))
		equal(r, "target", c.target(), "/api/v3/coins/markets?vs_currency=eur&page=2%3Bx%3D1")
		c.expectField("Cookie")
		c.expectField("Authorization")
		c.expectField("Accept-Language", "sv")
		client.reply().expectOK(`[{"id":"btc"},{"id":"eth"}]`)
	})
}

func TestKrakenDChainsFailsInPartLimitsAndAnswersItself(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.krakend(r.composeAnswers(map[string]string{
			"/hotels/1.json": ok(`{"hotel":"Inn","destination_id":1034}`), "/destinations/1034.json": ok(`{"destination_id":1034,"city":"Oslo"}`),
			"/user/1.json": ok(`{"name":"Ann"}`), "/shop/campaigns.json": ok(`["sale"]`), "/shop/products.json": ok(`["hat"]`), "/post": ok("posted"),
		}), "SHOP_PERIOD=1h")
		g.get("/sequential").expectOK(`{"hotel":"Inn","destination_id":1034,"city":"Oslo"}`)

		reply := g.get("/fail")
		reply.expectOK(`{"user":{"name":"Ann"}}`)
		reply.expectField("X-Gateway-Incomplete", "missing")

		g.get("/shop").expectOK(`{"campaigns":["sale"],"products":["hat"]}`)
		reply = g.get("/shop")
		reply.expectOK(`{"campaigns":["sale"]}`)
		reply.expectField("X-Gateway-Incomplete", "products")
		g.get("/shop").expectStatus(503)

		g.expectProblem(g.get("/post"), 405, "method_not_allowed")
		g.do(post("/post", "hello")).expectOK("posted")
		g.get("/mocked-response").expectOK(`{"message":"No backend is behind this reply.","items":[1,2,3]}`)

		reply = g.do(request("OPTIONS /post", "Origin: https://app.test", "Access-Control-Request-Method: POST"))
		equal(r, "allowed methods", strings.ReplaceAll(reply.fields.get("Access-Control-Allow-Methods"), " ", ""), "GET,POST")
		reply.expectField("Access-Control-Max-Age", "43200")
	})
}

func TestKrakenDAdmitsOnlyModerators(t *testing.T) {
	eachModel(t, func(r *rig) {
		u := r.upstream().serve(says(`{"name":"Ann"}`))
		g := r.krakend(u)
		as := func(role string, claims ...any) *message {
			usual := []any{"aud", "playground", "realm_access", map[string]any{"roles": []string{role}}}
			return g.get("/private/moderate", authToken(r, "RS256", "k1", authRSA(), append(usual, claims...)...))
		}
		g.get("/private/moderate").expectStatus(401)
		as("moderator", "exp", time.Now().Add(-time.Hour).Unix()).expectStatus(401)
		as("moderator", "aud", "another").expectStatus(401)
		as("reader").expectStatus(403)
		as("moderator").expectOK(`{"name":"Ann"}`)
		equal(r, "requests upstream", u.requests.Load(), 1)
	})
}

func TestKrakenDCallsOnceWhileTheReplyIsFresh(t *testing.T) {
	eachModel(t, func(r *rig) {
		u := r.composeAnswers(map[string]string{"/api/v3/global": ok(`{"data":{"coins":7}}`, "Cache-Control: max-age=600")})
		g := r.krakend(u)
		for range 2 {
			g.get("/market/cached").expectOK(`{"coins":7}`)
		}
		equal(r, "requests upstream", u.requests.Load(), 1)
	})
}

func TestKrakenDUsesTheFirstSuccessOfThree(t *testing.T) {
	eachModel(t, func(r *rig) {
		u := r.upstream()
		g := r.krakend(u)
		client := g.open(request("GET /market/concurrent"))
		failing, slow, good := u.next(), u.next(), u.next()
		failing.answer(response("500 Oops", length(0)))
		good.answer(ok(`{"data":{"coins":7}}`))
		client.reply().expectOK(`{"coins":7}`)
		slow.expectClosed()

		client.send(request("GET /market/concurrent"))
		for range 3 {
			u.next().answer(ok("<html>"))
		}
		g.expectProblem(client.reply(), 502, "call_failed")
	})
}
