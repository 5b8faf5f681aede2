package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

const authConsumers = `
consumers:
  anon: {keys: ["pub-key", "${UNSET_KEY:-}"], groups: [apps], vars: {token: anon-token}}
  admin: {keys: ["root key"], groups: [apps, admins], vars: {token: admin-token}}
`

func TestAPIKeysIdentifyConsumersAndGroupsNarrowThem(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start(authConsumers+`
defaults:
  backend: %q
  auth: {apiKey: {header: [apikey, Authorization], query: apikey, cookie: key}}
  requestHeaders: {set: {X-Who: "{consumer.name}", X-Token: "{consumer.token}", X-Groups: "{consumer.groups}"}}
routes:
  - {path: /}
  - {path: /pg, auth: {apiKey: {}, groups: [admins]}}
  - {path: /maybe, auth: {apiKey: {}, required: false}}
  - {path: /open, auth: none}`, r.upstream().serve(echo).url)

		for _, refused := range []string{
			request("GET /"), request("GET /", "apikey:"), request("GET /?apikey="), request("GET /", "apikey: pub-ke"),
			request("GET /", "apikey: pub-key", "apikey: other"), request("GET /?apikey=pub-key&apikey=other"),
			request("GET /", "Authorization: pub-key"), request("GET /pg", "apikey: root key"),
		} {
			reply := g.do(refused)
			g.expectProblem(reply, 401, "unauthenticated")
			contains(r, "the challenge", reply.fields.get("WWW-Authenticate"), ` realm="restricted"`)
		}
		for _, admitted := range []string{
			request("GET /", "APIKEY: root key"), request("GET /?a=1&api%6Bey=root+key"), request("GET /", "Authorization: bearer root key"),
			request("GET /", "Cookie: a=b; key=root key"), request("GET /pg", "X-Api-Key: root key"), request("GET /maybe", "X-Api-Key: root key"),
		} {
			seen := g.do(admitted).seen()
			seen.expectField("X-Who", "admin")
			seen.expectField("X-Token", "admin-token")
			seen.expectField("X-Groups", "apps,admins")
		}
		g.expectProblem(g.get("/pg", "X-Api-Key: pub-key"), 403, "forbidden")
		for _, path := range []string{"/maybe", "/open"} {
			seen := g.get(path, "X-Api-Key: wrong", "X-Who: admin", "X_Who: admin").seen()
			seen.expectField("X-Who")
			seen.expectField("X_Who")
		}
	})
}

func TestHiddenCredentialsLeaveTheRestOfAnUpgradeAlone(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.start(authConsumers+"routes: [{backend: %q, auth: {apiKey: {header: X-Key, query: key, cookie: key}, hideCredentials: true}}]", up.url)
		client := g.open(request("GET /ws?a=%2f+b&key=pub-key&&c", "Connection: Upgrade", "Upgrade: echo",
			"X_Key: x", "Cookie: a=1; key=x; b=2", "Authorization: Bearer session"))
		server := up.next()
		equal(r, "target", server.target(), "/ws?a=%2f+b&&c")
		server.expectField("X_Key")
		server.expectField("Cookie", "a=1; b=2")
		server.expectField("Authorization", "Bearer session")
		server.send(upgradeReply)
		client.finalHead().expectStatus(101)

		g.open(request("GET /only?key=pub-key"))
		equal(r, "target", up.next().target(), "/only")
	})
}

func TestKeysReachNoLogSpanOrAdminAnswer(t *testing.T) {
	eachModel(t, func(r *rig) {
		c, up := r.collector("http/protobuf"), r.upstream()
		r.env = []string{"TIER=hush-tier"}
		a := r.administered(`
tracing: {endpoint: %q}
consumers: {app: {keys: [hush-key], vars: {tier: "${TIER}", token: hush-token}}}
routes:
  - path: /in
    backend: %q
    auth: {apiKey: {query: k}, basic: {users: ["ann:hush-password"]}, jwt: {secret: hush-secret-hush-secret-hush-secret, query: t}}
    requestHeaders: {set: {X-Tier: "{consumer.tier}"}}
    rewrite: {query: {set: {upstream: "{consumer.token}"}}}`, c.url, up.url)
		client := a.open(request("GET /in?k=hush-key&page=2"))
		held := up.next()
		held.expectField("X-Tier", "hush-tier")
		shown := a.awaitAnswer("/api/requests", "k=REDACTED") + a.ask("GET /api/config", "").body
		held.answer(ok("hi"))
		client.reply().expectOK("hi")
		a.get("/in?k=hush-wrong&t=hush-jwt").expectStatus(401)
		a.get("/nowhere?%6b=hush-key").expectStatus(404)
		a.get("/in/%zz?k=hush-key").expectStatus(400)
		a.stop()
		spans, _ := c.received()
		contains(r, "the spans", fmt.Sprint(spans), "k=REDACTED&page=2", "upstream=")
		contains(r, "the log", a.stdout.String(), "k=REDACTED&page=2")
		if all := fmt.Sprint(shown, spans, a.stdout.String(), a.stderr.String()); strings.Contains(all, "hush") {
			at := strings.Index(all, "hush")
			r.Fatalf("a secret is shown: %s", all[max(0, at-80):at+10])
		}
	})
}

func TestAKeyStaysOutOfTheLogWhenAReloadDropsItsParameter(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		s := r.site(authConsumers+"routes: [{backend: %q, auth: {apiKey: {query: k}}}]", up.url)
		client := s.open(request("GET /?k=pub-key"))
		held := up.next()
		s.reload("routes: [{backend: %q}]", up.url)
		held.answer(ok("hi"))
		equal(r, "target", s.logged(client.reply().id()).Target, "/?k=REDACTED")
	})
}

func authBasic(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func authHash(t failer, password string, cost int) string {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), cost)
	must(t, err)
	return strings.Replace(string(hash), "$2a$", "$2y$", 1) // as htpasswd writes it
}

func TestBasicTakesPasswordsAndHashesAndForgetsThemOnReload(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.env = []string{"NAME=studio", "PASSWORD=pa:ss wörd"}
		file := writeFile(r, r.TempDir(), "users", "# staff\r\nadmin:"+authHash(r, "old", 4)+"\r\n")
		config := fmt.Sprintf(authConsumers+`
defaults: {backend: %q, requestHeaders: {set: {X-Who: "{consumer.name} {consumer.token}"}}}
routes:
  - auth: {basic: {users: ["${NAME}:${PASSWORD}", "off:${UNSET:-}"], htpasswd: %q}, realm: 'the "studio"', hideCredentials: true}`,
			r.upstream().serve(echo).url, file)
		s := r.site("%s", config)

		reply := s.get("/")
		s.expectProblem(reply, 401, "unauthenticated")
		reply.expectField("WWW-Authenticate", `Basic realm="the \"studio\"", charset="UTF-8"`)
		seen := s.get("/", authBasic("studio", "pa:ss wörd")).seen()
		seen.expectField("X-Who", "studio")
		seen.expectField("Authorization")
		for range 2 {
			s.get("/", authBasic("admin", "old")).seen().expectField("X-Who", "admin admin-token")
		}
		for _, field := range []string{
			authBasic("admin", "Old"), authBasic("studio", "old"), authBasic("nobody", "old"), authBasic("off", ""), authBasic("", ""),
			"Authorization: Basic !", "Authorization: Basic YWRtaW4=",
		} {
			s.get("/", field).expectStatus(401)
		}

		writeFile(r, "/", file, "admin:"+authHash(r, "new", 4))
		s.reload("%s", config)
		s.get("/", authBasic("admin", "old")).expectStatus(401)
		s.get("/", authBasic("admin", "new")).expectStatus(200)
	})
}

func TestAnyOneKindOfCredentialAdmitsACaller(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start(authConsumers+`routes: [{respond: {body: "{consumer.name}|{claims.sub}"}, auth: {apiKey: {}, basic: {users: ["ann:%s"]}, jwt: {secret: %s}}}]`,
			authHash(r, "pw", 4), authSecret)
		g.get("/").expectField("WWW-Authenticate", `ApiKey realm="restricted"`, `Basic realm="restricted", charset="UTF-8"`, `Bearer realm="restricted"`)
		g.get("/", "X-Api-Key: pub-key").expectOK("anon|")
		g.get("/", "X-Api-Key: wrong", authBasic("ann", "pw")).expectOK("ann|")
		g.get("/", authToken(r, "HS256", "", []byte(authSecret), "sub", "admin")).expectOK("|admin")
		g.get("/", "X-Api-Key: wrong", authBasic("ann", "wrong")).expectStatus(401)
	})
}

func TestAllowFromGoesByTheAddressThatATrustedProxyGives(t *testing.T) {
	eachModel(t, func(r *rig) {
		const routes = `routes: [{respond: {body: in}, allowFrom: [10.1.2.0/24, 10.0.0.0/8, "2001:db8::/32", 192.0.2.7]}]`
		direct, behind := r.start(routes), r.start("clientIP: {trustedProxies: [127.0.0.1]}\n"+routes)
		direct.expectProblem(direct.get("/", "X-Forwarded-For: 10.0.0.1"), 403, "forbidden")
		for client, status := range map[string]int{
			"10.0.0.0": 200, "10.200.0.1": 200, "::ffff:10.1.2.3": 200, "2001:db8::1": 200, "192.0.2.7": 200,
			"9.255.255.255": 403, "11.0.0.0": 403, "192.0.2.8": 403, "2001:db9::1": 403, "10.0.0.1, 203.0.113.1": 403,
		} {
			equal(r, client, behind.get("/", "X-Forwarded-For: "+client).status(), status)
		}
	})
}
