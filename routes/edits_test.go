package routes

import (
	"errors"
	"strings"
	"testing"

	"tandem/internal/config"
	"tandem/internal/exchange"
)

func TestConditionsDecideWhichEditsAreMade(t *testing.T) {
	newRig(t, `
routes:
  - path: /test
    requestHeaders:
      - {when: {header: A}, add: {Did: present}}
      - {when: {header: A, present: false}, add: {Did: absent}}
      - {when: {header: A, equals: [one, two]}, add: {Did: equals}}
      - {when: {header: A, prefix: "on"}, add: {Did: prefix}}
      - {when: {header: A, regex: "(?i)^ONE"}, add: {Did: regex}}
  - path: /value
    requestHeaders:
      - {when: "{query.a}", add: {Did: present}}
      - {when: {value: "{request.method} {query.a}", equals: "GET x y"}, add: {Did: equals}}
      - {when: {value: "{query.a}", regex: "^$"}, add: {Did: empty}}
  - {path: /all, requestHeaders: {when: ["{query.a}", "{query.b}"], unless: ["{query.c}", "{query.d}"], add: {Did: it}}}
  - {path: /type, requestHeaders: {when: {contentType: [Text/HTML, "image/*", "application/*+xml"]}, add: {Did: it}}}
  - {path: /order, requestHeaders: [{set: {B: "1"}}, {when: {header: B}, remove: [B], add: {Did: it}}]}
  - {path: /host, requestHeaders: {when: "{query.a}", set: {Host: other}}}
`).expect(func(x *exchange.Exchange) string {
		did := string(x.Request.HostOverride)
		for value := range x.Request.Header.Values("Did") {
			did += " " + string(value)
		}
		return strings.TrimSpace(did)
	}, map[string]string{
		"GET /test": "absent", "GET /test | A:": "absent", "GET /test | a: one": "present equals prefix regex",
		"GET /test | A: o": "present", "GET /test | A: One": "present regex", "GET /test | A: x | A: two | A: y": "present equals",
		"GET /value": "empty", "GET /value?a=x+y": "present equals", "PUT /value?a=x+y": "present",
		"GET /all?a=1": "", "GET /all?a=1&b=1": "it", "GET /all?a=1&b=1&d=1": "",
		"GET /type": "", "GET /type | Content-Type: text/htmlx": "", "GET /type | Content-Type: TEXT/html ; a=b": "it",
		"GET /type | Content-Type: image/png": "it", "GET /type | Content-Type: application/xhtml+xml": "it",
		"GET /type | Content-Type: application/xml": "", "GET /type | Content-Type: text/plain, text/html": "it",
		"GET /order": "it", "GET /host": "", "GET /host?a=1": "other",
	})
}

func TestReportsHideTheCredentialThatAConditionLooksFor(t *testing.T) {
	cfg := parse(t, `
routes:
  - backend: "http://up"
    requestHeaders:
      when: {header: Authorization, equals: hunter2}
      unless: [{value: "{query.token}", prefix: hunter3}, {header: X-Api-Key, regex: hunter4}, {header: X-Tier, equals: gold}]
      set: {X-Known: "1"}
`)
	table, _ := Compile(cfg, nil)
	var shown strings.Builder
	if err := errors.Join(cfg.WriteEffective(&shown), table.Explain(&shown, Query{Method: "GET", URL: "/"})); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(shown.String(), "hunter") || strings.Count(shown.String(), "gold") != 2 {
		t.Error(shown.String())
	}
}

func TestCookiesGainEachAttributeOnce(t *testing.T) {
	newRig(t, `
routes:
  - respond: {headers: {Set-Cookie: "{header.C}"}}
    cookies: {secure: true, httpOnly: true, sameSite: lax}
  - {path: /secure, respond: {headers: {Set-Cookie: "{header.C}"}}, cookies: {secure: true}}
`).expect(func(x *exchange.Exchange) string { return string(x.Response.Header.Get("Set-Cookie")) }, map[string]string{
		"GET /":                "",
		"GET / | C: secure=1;": "secure=1; Secure; HttpOnly; SameSite=Lax",
		"GET / | C: a=; SECURE ; Path=/HttpOnly;samesite=None": "a=; Path=/HttpOnly; Secure; HttpOnly; SameSite=Lax",
		"GET /secure | C: a=1; HttpOnly; SameSite=Strict":      "a=1; HttpOnly; SameSite=Strict; Secure",
	})
}

func TestErrorBodiesKeepRequestValuesAsText(t *testing.T) {
	newRig(t, `
policies:
  pages:
    errors:
      - {statuses: 403, body: "<p>{query.v}", headers: {Content-Type: text/html}}
      - {statuses: 410, from: upstream, body: theirs}
      - {statuses: 4xx, json: {error: "{query.v}"}}
    responseHeaders: {when: {status: [410, 5xx]}, set: {Seen: "1"}}
routes:
  - {path: /html, use: pages, respond: {status: 403}}
  - {path: /json, use: pages, respond: {status: 410}}
  - {path: /own, use: pages, respond: {status: 404, body: mine}}
  - {path: /other, use: pages, respond: {status: 500}}
`).expect(reply, map[string]string{
		"GET /html?v=%3Cb":    "403 [Content-Type: text/html] <p>&#60;b",
		"GET /json?v=%22,%0a": `410 [Content-Type: application/json | Seen: 1] {"error":"\",\n"}`,
		"GET /own":            "404 [Content-Type: text/plain; charset=utf-8] mine",
		"GET /other":          "500 [Seen: 1] ",
		"POST /html | Content-Type: application/grpc+proto": "403 [] ",
	})
}

func TestMistakesInContentSettingsAreExplained(t *testing.T) {
	for setting, want := range map[string]string{
		`requestHeaders: {when: {status: 200}}`:                 "a request has no status",
		`requestHeaders: {when: {equals: a}}`:                   "nothing to test",
		`requestHeaders: {when: Authorization}`:                 "has no placeholder",
		`requestHeaders: {when: "{heder.A}"}`:                   "did you mean {header.A}",
		`requestHeaders: {when: []}`:                            "empty list",
		`requestHeaders: {when: {header: A, regex: "("}}`:       "not a regular expression",
		`requestHeaders: {when: {header: A, value: "{a.b}"}}`:   "cannot be used together",
		`responseHeaders: {unless: {status: 200, equals: a}}`:   "go with value or header",
		`responseHeaders: {when: {contentType: "text/a; b=c"}}`: "not a media type",
		`cookies: {sameSite: none}`:                             "add secure: true",
		`errors: [{statuses: [200], body: a}]`:                  "not an error",
		`errors: [{statuses: [50x], body: a}]`:                  "not a status",
		`errors: [{statuses: [500]}]`:                           "has no body",
		`errors: [{body: a}]`:                                   "statuses is missing",
	} {
		cfg, problems := config.Parse("g.yaml", []byte("defaults: {respond: {}}\nroutes: [{"+setting+"}]"))
		if !problems.HasErrors() {
			_, problems = Compile(cfg, nil)
		}
		if !problems.HasErrors() || !strings.Contains(problems.String(), want) {
			t.Errorf("%s: got %q, want %q", setting, problems, want)
		}
	}
}
