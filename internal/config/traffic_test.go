package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestMistakeInCORSOrALimitIsOneProblemWithItsFix(t *testing.T) {
	for route, want := range map[string]string{
		`cors: {}`:                     "the key allowOrigins is missing",
		`cors: {allowOrigins: [null]}`: "has no value",
		`cors: {allowOrigins: "*", allowCredentials: true}`:                         `2:32: cors.allowOrigins: "*" with allowCredentials`,
		`cors: {allowOrigins: "null", allowCredentials: true}`:                      "list the origins",
		`cors: {allowOrigins: "https://a.test/"}`:                                   "end it after the host",
		`cors: {allowOrigins: "https://a.test:8/app"}`:                              "end it after the host",
		`cors: {allowOrigins: "a.test"}`:                                            "is not an origin",
		`cors: {allowOrigins: "https://a*.test"}`:                                   "is not an origin",
		`cors: {allowOrigins: "https://*"}`:                                         "is not an origin",
		`cors: {allowOrigins: "https://a.test:99999"}`:                              "is not an origin",
		`cors: {allowOrigins: "https://bücher.test"}`:                               "in ASCII",
		`cors: {allowOrigins: "https://*.com"}`:                                     "warning: ",
		`cors: {allowOrigins: "*", allowMethods: "GET, PUT"}`:                       "write a list",
		`cors: {allowOrigins: "*", allowHeaders: "A, B"}`:                           "is not a header name",
		`cors: {allowOrigins: "a://b", allowCredentials: true, exposeHeaders: "*"}`: "list the fields",
		`rateLimit: {per: 1m}`:                                                      "the key requests is missing",
		`rateLimit: {requests: 0}`:                                                  "must be from 1",
		`rateLimit: {requests: 1, store: redis}`:                                    "no Redis is set",
		`rateLimit: {requests: 1, per: 1d, burst: 1000000000}`:                      "lower burst",
		`rateLimit: {requests: 1, key: client.ip}`:                                  "warning: ",
		`rateLimit: {requests: 1, name: "a b"}`:                                     "cannot name a limit",
		`rateLimit: {requests: 1, name: [a]}`:                                       "must be text",
		`rateLimit: {requests: 1, name: a}}, {rateLimit: {requests: 2, name: a}`:    "has other requests, per, burst or store at g.yaml:2",
	} {
		_, problems := Parse("g.yaml", []byte("defaults: {respond: {}}\nroutes: [{"+route+"}]"))
		if len(problems) != 1 || !strings.Contains(problems.String(), want) {
			t.Errorf("%s\n got %s\nwant %s", route, problems, want)
		}
	}
}

func TestRedisURLs(t *testing.T) {
	for url, want := range map[string]RedisServer{
		"redis://cache":                       {Addresses: []string{"cache:6379"}},
		"valkeys://u:p%2F@x@[::1]:1/2":        {Addresses: []string{"[::1]:1"}, TLS: true, User: "u", Password: "p/@x", DB: 2},
		"unix://:p@/run/r.sock?db=4":          {Addresses: []string{"/run/r.sock"}, Unix: true, Password: "p", DB: 4},
		"rediss+cluster://a:7000,[::1]/":      {Addresses: []string{"a:7000", "[::1]:6379"}, TLS: true, Cluster: true},
		"redis+sentinel://:p@a,b:5000/main/1": {Addresses: []string{"a:26379", "b:5000"}, Master: "main", Password: "p", DB: 1},
	} {
		if got, err := parseRedisURL(url); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v and %v", url, got, err)
		}
	}
}

func TestBadRedisURLIsRefusedWithoutBeingRepeated(t *testing.T) {
	for _, url := range []string{
		"", "s3cret:6379", "http://:s3cret@a", "redis://", "redis://s3cret@a", "redis://:s3cret%@a", "redis://u:1/s3cret@a", "redis://a:s3cret",
		"redis://a/s3cret", "redis://a?password=s3cret", "redis://:s3cret@a,b", "redis+cluster://:s3cret@a/1", "redis+cluster://a,",
		"redis+sentinel://:s3cret@a", "redis+sentinel://u:1/s3cret@a/m", "unix://s3cret.sock", "unix:///a?db=s3cret",
	} {
		_, problems := Parse("g.yaml", []byte("redis: {url: '"+url+"'}\nroutes: [{respond: {}}]"))
		if len(problems) != 1 || !problems.HasErrors() || strings.Contains(problems.String(), "s3cret") {
			t.Errorf("%s: %s", url, problems)
		}
	}
}
