package config

import (
	"strings"
	"testing"
)

func TestMistakesInAccessAreReportedWithoutTheirSecrets(t *testing.T) {
	inFolder(t, map[string]string{"users": "ann:$apr1$hush$hush\n"})
	const secret = "secret: hush-hush-hush-hush-hush-hush-hush"
	for auth, want := range map[string]string{
		`{}`:                           "names no way to check a caller",
		``:                             "auth has no value",
		`{apiKey: {}, groups: [apsp]}`: `warning: no consumer is in the group "apsp"; did you mean "apps"?`,
		`{apiKey: {}, groups: [apps], required: false}`:                  "keeps nobody out",
		`{forward: "http://a", groups: [apps]}`:                          "auth.groups needs apiKey, basic or jwt",
		`{forward: {path: /a}}`:                                          "the key backend is missing",
		`{basic: {}}`:                                                    "basic has no users",
		`{basic: {users: [hush]}}`:                                       "not of the form name:password",
		`{basic: {users: ["a:hush", "a:hush2"]}}`:                        "repeats the name",
		`{basic: {users: ["a:{SHA}hush"]}}`:                              "has no bcrypt hash",
		`{basic: {users: ["a:"]}}`:                                       "warning: no user has a name and a password",
		`{basic: {users: ["a:$2y$31$` + strings.Repeat("a", 53) + `"]}}`: "cost outside 4 to 15",
		`{basic: {htpasswd: users}}`:                                     "line 1 of the htpasswd file has no bcrypt hash",
		`{basic: {htpasswd: absent}}`:                                    "cannot read the file",
		`{jwt: {}}`:                                                      "jwt has no keys",
		`{jwt: {issuer: idp}}`:                                           "jwt.issuer must be a URL",
		`{jwt: {secret: ""}}`:                                            "jwt.secret is empty",
		`{jwt: {secret: hush}}`:                                          "warning: jwt.secret is shorter",
		`{jwt: {secret: "-----BEGIN hush"}}`:                             "use publicKey",
		`{jwt: {publicKey: users}}`:                                      "holds no PEM block",
		`{jwt: {jwks: "http://a:hush@idp/keys"}}`:                        "warning: keys fetched over plain http",
		`{jwt: {jwks: "https://idp", ca: users}}`:                        "holds no certificate",
		`{jwt: {jwks: "https://idp", algorithms: [HS256]}}`:              "HS256 needs a secret",
		`{jwt: {jwks: "https://idp", algorithms: [none]}}`:               "algorithms must be",
		`{jwt: {` + secret + `, jwks: "https://idp"}}`:                   "cannot be used together",
		`{jwt: {` + secret + `, algorithms: [RS256]}}`:                   "RS256 needs a public key",
		`{jwt: {` + secret + `, claims: [a]}}`:                           "must be a map",
		`{jwt: {` + secret + `, claims: }}`:                              "must be a map",
		`{jwt: {` + secret + `, claims: {a: {b: c}}}}`:                   "by its dotted path",
		`{jwt: {` + secret + `, claims: {a: []}}}`:                       "must have a value",
	} {
		_, problems := Parse("g.yaml", []byte("consumers: {a: {keys: [k], groups: [apps]}}\nroutes: [{respond: {}, auth: "+auth+"}]"))
		if text := problems.String(); len(problems) != 1 || !strings.Contains(text, want) || strings.Contains(text, "hush") {
			t.Errorf("%s\n got %s\nwant %s", auth, problems, want)
		}
	}
}

func TestConsumersShareNoKeyButTheBlankOne(t *testing.T) {
	_, problems := Parse("g.yaml", []byte(`consumers:
  a: {keys: [hush, hush, ""]}
  b: {keys: [" ", " hush"]}
routes: [{respond: {}}]`))
	equal(t, "problems", problems.String(), "g.yaml:3:19: this key also belongs to the consumer at g.yaml:2:3; give each consumer its own")
}

func TestAKeysParameterIsRedactedInItsOwnConfigurationOnly(t *testing.T) {
	keyed := mustParse(t, "consumers: {a: {keys: [k]}}\nroutes: [{respond: {}, auth: {apiKey: {query: key}}}]")
	equal(t, "with auth", keyed.AccessLog.RedactQuery, []string{"key"})
	equal(t, "without", mustParse(t, "routes: [{respond: {}}]").AccessLog.RedactQuery, nil)
}
