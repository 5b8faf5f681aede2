package e2e

import (
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"strings"
	"testing"
)

// policiesToken signs claims with HS256.
func policiesToken(secret, claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"HS256"}`)) + "." + encode([]byte(claims))
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(signed))
	return signed + "." + encode(mac.Sum(nil))
}

func TestPoliciesHoldTogetherInEveryVersionOfHTTP(t *testing.T) {
	eachClient(t, func(r *rig) {
		const secret, origin = "a-secret-of-thirty-two-bytes-or-more", "https://app.test"
		root, page := r.TempDir(), strings.Repeat("a line of a long page\n", 20_000)
		writeFile(r, root, "page.txt", page)
		service := r.upstream().serve(func(c *call) {
			if c.fields.get("Cookie") == "a=1; session=good" {
				c.send(ok("", "X-User: ann"))
			} else {
				c.send(response("401 Unauthorized", length(0)))
			}
		})
		g := r.start(`
defaults:
  backend: %q
  cors: {allowOrigins: [%q]}
  compress: {}
  errors: [{statuses: [401, 429], json: {error: refused}}]
  auth: {jwt: {secret: %q, cookie: token}, hideCredentials: true}
routes:
  - {path: /token, requestHeaders: {set: {X-User: "{claims.sub}"}}}
  - {path: /asked, auth: {forward: {backend: %q, copyHeaders: [X-User]}}}
  - {path: /files, files: %q, rateLimit: {requests: 1, per: 1h, key: "{claims.sub}"}}`,
			r.upstream().serve(echo).url, origin, secret, service.url, root)
		token := "token=" + policiesToken(secret, `{"sub":"ann","exp":9999999999}`)
		expectRefusal := func(reply *message, status int) {
			reply.expectStatus(status)
			reply.expectField("Access-Control-Allow-Origin", origin)
			equal(r, "body", reply.body, `{"error":"refused"}`)
		}

		// The body waits while the caller is checked. Connection must not take away the gateway's own field.
		for path, cookie := range map[string]string{"/token": token, "/asked": "session=good"} {
			seen := g.do(post(path, page, "Cookie: a=1; "+cookie, "X-User: root", "X_User: root", "Connection: X-User")).seen()
			seen.expectField("X-User", "ann")
			seen.expectField("X_User")
			equal(r, "upload", seen.body, page)
			equal(r, "the token reached the upstream", strings.Contains(seen.raw, token), false)
			expectRefusal(g.do(post(path, "{}", "Origin: "+origin, "Cookie: a=1; "+cookie+"x")), 401)
		}

		fetch := request("GET /files/page.txt", "Origin: "+origin, "Cookie: "+token, "Accept-Encoding: gzip")
		plain, err := gzip.NewReader(strings.NewReader(g.do(fetch).body))
		must(r, err)
		text, err := io.ReadAll(plain)
		must(r, err)
		equal(r, "file", string(text), page)
		expectRefusal(g.do(fetch), 429)
	})
}

func TestALimitCountsByACredentialThatIsHiddenFromTheUpstream(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start(`
consumers: {app: {keys: [one, two]}}
defaults: {backend: %q, rateLimit: {requests: 1, per: 1h, key: "{header.Authorization}"}}
routes:
  - {path: /keyed, auth: {apiKey: {header: Authorization}, hideCredentials: true}}
  - {path: /asked, auth: {forward: %q, hideCredentials: true}}`, r.upstream().serve(echo).url, r.upstream().serve(says("")).url)
		for _, path := range []string{"/keyed", "/asked"} {
			g.get(path, "Authorization: Bearer one").seen().expectField("Authorization")
			g.get(path, "Authorization: Bearer two").seen().expectField("Authorization")
			g.get(path, "Authorization: Bearer one").expectStatus(429)
		}
	})
}
