package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
)

const authSecret = "0123456789abcdef0123456789abcdef"

var authRSA = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

func authCurve() *ecdsa.PrivateKey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return key
}

// authToken returns the field for a token that lasts an hour. pairs are claims; nil removes one.
func authToken(t failer, algorithm, id string, key any, pairs ...any) string {
	claims := jwt.MapClaims{"exp": time.Now().Add(time.Hour).Unix()}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if claims[pairs[0].(string)] = pairs[1]; pairs[1] == nil {
			delete(claims, pairs[0].(string))
		}
	}
	token := jwt.NewWithClaims(jwt.GetSigningMethod(algorithm), claims)
	if id != "" {
		token.Header["kid"] = id
	}
	signed, err := token.SignedString(key)
	must(t, err)
	return "Authorization: Bearer " + signed
}

// authIssuer publishes one key at a time, and is down while it has none.
type authIssuer struct {
	keys    atomic.Pointer[jose.JSONWebKeySet]
	fetches atomic.Int32
}

func (i *authIssuer) publish(id string, key crypto.Signer) {
	i.keys.Store(&jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{KeyID: id, Key: key.Public()}}})
}

func (i *authIssuer) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.URL.Path == "/.well-known/openid-configuration" {
		_, _ = fmt.Fprintf(w, `{"issuer": "https://%s", "jwks_uri": "https://%[1]s/keys"}`, req.Host)
		return
	}
	keys := i.keys.Load()
	i.fetches.Add(1)
	if keys == nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	_ = json.NewEncoder(w).Encode(keys)
}

func TestTokensAreHeldToTheirAlgorithmIssuerAudienceTimeAndClaims(t *testing.T) {
	eachModel(t, func(r *rig) {
		der, err := x509.MarshalPKIXPublicKey(authRSA().Public())
		must(r, err)
		public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
		g := r.start(`
defaults: {respond: {body: "{claims.user.id} {claims.realm.roles}"}}
routes:
  - auth: {jwt: {publicKey: %q, algorithms: [RS256], issuer: idp, audiences: [shop, bank], claims: {realm.roles: [admin, owner], scope: read}}}
  - {path: /other, auth: {jwt: {publicKey: %[2]q, audiences: [other]}}}
  - {path: /lax, auth: {jwt: {publicKey: %[2]q, leeway: 1h, requireExpiry: false, claims: {"https://a.test/ok": true}}, groups: [staff]}}`,
			writeFile(r, r.TempDir(), "idp.pem", string(public)), public)
		good := []any{
			"iss", "idp", "aud", []string{"x", "bank"}, "scope", "write read",
			"user", map[string]any{"id": json.Number("9007199254740993")}, "realm", map[string]any{"roles": []string{"dev", "admin"}},
		}
		with := func(pairs ...any) string { return authToken(r, "RS256", "", authRSA(), append(good, pairs...)...) }
		valid := with()
		for range 2 {
			g.get("/", valid).expectOK("9007199254740993 dev,admin")
		}
		g.get("/other", valid).expectStatus(401)
		g.get("/").expectField("WWW-Authenticate", `Bearer realm="restricted"`)

		other := with("sub", "other")
		for name, field := range map[string]string{
			"expired": with("exp", time.Now().Unix()-1), "no expiry": with("exp", nil), "early": with("nbf", time.Now().Unix()+600),
			"issuer": with("iss", "idp/"), "no issuer": with("iss", nil), "audience": with("aud", "x"), "no audience": with("aud", nil),
			"unsigned":             authToken(r, "none", "", jwt.UnsafeAllowNoneSignatureType, good...),
			"public key as secret": authToken(r, "HS256", "", public, good...),
			"another algorithm":    authToken(r, "RS512", "", authRSA(), good...),
			"another's signature":  other[:strings.LastIndex(other, ".")] + valid[strings.LastIndex(valid, "."):],
			"malformed":            "Authorization: Bearer a.b",
			"too long":             with("pad", strings.Repeat("x", 16<<10)),
		} {
			r.run(name, func() {
				reply := g.get("/", field)
				g.expectProblem(reply, 401, "unauthenticated")
				reply.expectField("WWW-Authenticate", `Bearer realm="restricted", error="invalid_token"`)
			})
		}
		for _, field := range []string{with("realm", nil), with("realm", map[string]any{"roles": "administrator"}), with("scope", "reader")} {
			for range 2 {
				reply := g.get("/", field)
				g.expectProblem(reply, 403, "forbidden")
				reply.expectField("WWW-Authenticate", `Bearer realm="restricted", error="insufficient_scope"`)
			}
		}
		good = []any{"https://a.test/ok", true, "groups", []string{"staff"}}
		g.get("/lax", with("exp", nil)).expectStatus(200)
		g.get("/lax", with("exp", time.Now().Unix()-60)).expectStatus(200)
		g.get("/lax", with("groups", "guests")).expectStatus(403)
	})
}

func TestARememberedTokenEndsWithItsExpiryOrItsSecret(t *testing.T) {
	eachModel(t, func(r *rig) {
		const config = "routes: [{respond: {}, auth: {jwt: {secret: %s}}}]"
		s := r.site(config, authSecret)
		var brief string
		var expiry time.Time
		r.eventually("a token to be used before it expires", func() bool {
			expiry = time.Now().Add(2 * time.Second).Truncate(time.Second)
			brief = authToken(r, "HS256", "", []byte(authSecret), "exp", expiry.Unix())
			return s.get("/", brief).status() == 200
		})
		r.eventually("the expiry", func() bool { return time.Now().After(expiry) })
		s.get("/", brief).expectStatus(401)

		lasting := authToken(r, "HS256", "", []byte(authSecret))
		s.get("/", lasting).expectStatus(200)
		s.reload(config, authSecret+"2")
		s.get("/", lasting).expectStatus(401)
	})
}

func TestFetchedKeysFollowARotationAndOutlastAnOutageAndAReload(t *testing.T) {
	eachModel(t, func(r *rig) {
		const config = "routes: [{respond: {body: %s}, auth: {jwt: {jwks: %q}}}]"
		issuer, next := new(authIssuer), authCurve()
		issuer.publish("1", authRSA())
		url := r.origin(issuer) + "/keys"
		s := r.site(config, "a", url)
		first := authToken(r, "RS256", "1", authRSA())
		s.get("/", first).expectOK("a")

		issuer.publish("2", next)
		s.get("/", authToken(r, "ES256", "2", next)).expectOK("a")
		s.get("/", first).expectStatus(401)

		issuer.keys.Store(nil)
		before, began := issuer.fetches.Load(), time.Now()
		for i := range 50 {
			s.get("/", authToken(r, "ES256", fmt.Sprint("unknown", i), next)).expectStatus(401)
		}
		if fetches, seconds := int(issuer.fetches.Load()-before), int(time.Since(began).Seconds()); fetches > 2+seconds {
			r.Fatalf("%d fetches in %d s", fetches, seconds)
		}
		s.reload(config, "b", url)
		s.get("/", authToken(r, "ES256", "2", next, "sub", "new")).expectOK("b")
	})
}

func TestAKeyThatTheIssuerWithdrawsStopsWorkingAtTheNextRefresh(t *testing.T) {
	eachModel(t, func(r *rig) {
		issuer, key := new(authIssuer), authCurve()
		issuer.publish("1", key)
		g := r.start("routes: [{respond: {}, auth: {jwt: {jwks: %q, refresh: 1s}}}]", r.origin(issuer))
		token := authToken(r, "ES256", "1", key)
		g.get("/", token).expectStatus(200)
		issuer.publish("1", authCurve())
		r.eventually("the token to be refused", func() bool { return g.get("/", token).status() == 401 })
	})
}

func TestTheGatewayStartsWhileTheIssuerIsDownAndDiscoversItLater(t *testing.T) {
	eachModel(t, func(r *rig) {
		issuer := new(authIssuer)
		server := httptest.NewTLSServer(issuer)
		r.own(closerFunc(server.Close))
		ca := writeFile(r, r.TempDir(), "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
		g := r.start(`
defaults: {respond: {}}
routes:
  - auth: {jwt: {issuer: %q, ca: %q}, required: false}
  - {path: /misnamed, auth: {jwt: {issuer: "%[1]s/", ca: %[2]q}}}`, server.URL, ca)
		_, key, err := ed25519.GenerateKey(nil)
		must(r, err)
		token := authToken(r, "EdDSA", "", key, "iss", server.URL)
		g.expectProblem(g.get("/", token), 503, "auth_unavailable")
		g.get("/").expectStatus(200)
		g.awaitStderr("status 502")

		issuer.publish("", key)
		r.eventually("the token to be accepted", func() bool { return g.get("/", token).status() == 200 })
		g.get("/misnamed", token).expectStatus(503)
		g.awaitStderr("another issuer")
	})
}

func TestManyCallersAtOnceEachKeepTheirOwnIdentity(t *testing.T) {
	eachModel(t, func(r *rig) {
		issuer, key := new(authIssuer), authCurve()
		issuer.publish("1", key)
		g := r.start(`routes: [{respond: {body: "{consumer.name}{claims.sub}"}, auth: {basic: {users: ["ann:%s"]}, jwt: {jwks: %q}}}]`,
			authHash(r, "pw", 4), r.origin(issuer))
		var callers []*task
		for i := range 32 {
			callers = append(callers, spawn(func(t failer) {
				name := fmt.Sprint("caller", i)
				token, stranger := authToken(t, "ES256", "1", key, "sub", name), authToken(t, "ES256", name, key)
				gone := g.connect(t, g.addr)
				gone.send(request("GET /", authBasic("ann", name)))
				gone.reset()
				c := g.connect(t, g.addr)
				for range 3 {
					c.do(request("GET /", token)).expectOK(name)
					c.do(request("GET /", stranger)).expectStatus(401)
					c.do(request("GET /", authBasic("ann", "pw"))).expectOK("ann")
				}
			}))
		}
		r.wait(callers...)
	})
}

func TestAClaimWhoseNameHasAColonIsAPlaceholderToo(t *testing.T) {
	eachModel(t, func(r *rig) {
		s := r.site(`routes: [{respond: {body: "{claims.cognito:groups} {claims.https://a.test/role}"}, auth: {jwt: {secret: %s}}}]`, authSecret)
		s.get("/", authToken(r, "HS256", "", []byte(authSecret), "cognito:groups", []string{"a", "b"}, "https://a.test/role", "c")).expectOK("a,b c")
	})
}
