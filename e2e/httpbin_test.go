package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/mccutchen/go-httpbin/v2/httpbin"
)

// addedByTheGateway are the request fields that httpbin may see only through it.
var addedByTheGateway = []string{"X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Request-Id", "Via"}

// outcome is a reply without the parts that differ from one request to the next.
type outcome struct{ status, fields, body, trailers string }

func fetch(r *rig, client *http.Client, req *http.Request) outcome {
	r.Helper()
	reply, err := client.Do(req)
	must(r, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(r, err)

	// Many endpoints describe the request in JSON, one document or several.
	if bytes.HasPrefix(body, []byte("{")) {
		body = withoutForwarding(r, string(body))
		reply.Header.Del("Content-Length")
	}
	for _, name := range []string{"Date", "X-Request-Id", "Via"} {
		reply.Header.Del(name)
	}
	return outcome{reply.Status, fmt.Sprint(reply.Header), string(body), fmt.Sprint(reply.Trailer)}
}

func withoutForwarding(r *rig, documents string) []byte {
	r.Helper()
	var out []byte
	for decoder := json.NewDecoder(strings.NewReader(documents)); decoder.More(); {
		var document, fields map[string]json.RawMessage
		must(r, decoder.Decode(&document))
		if raw := document["headers"]; raw != nil {
			must(r, json.Unmarshal(raw, &fields))
		}
		for _, name := range addedByTheGateway {
			delete(fields, name)
		}
		delete(document, "headers")
		delete(document, "origin")
		out = fmt.Appendf(out, "%s %s\n", document, fields)
	}
	return out
}

func TestHTTPBinAnswersTheSameThroughTheGateway(t *testing.T) {
	eachModel(t, func(r *rig) {
		direct := r.origin(httpbin.New())
		g := r.proxy(direct)
		client := r.httpClient()
		const form = "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f.txt\"\r\n\r\nfile\r\n--b--\r\n"
		for _, row := range []struct {
			request, field, body string
			status               int
		}{
			{"GET /get?a=1&a=2&b=x%20y&c=%2B", "Accept: text/x-test", "", 200},
			{"HEAD /html", "", "", 200},
			{"OPTIONS /get", "Origin: http://localhost", "", 200},
			{"GET /anything/a%2Fb/c;d", "X-Custom: a, b", "", 200},
			{"POST /post", "Content-Type: application/json", `{"id":9007199254740993}`, 200},
			{"POST /post", "Content-Type: application/x-www-form-urlencoded", "a=1&b=%26", 200},
			{"POST /post", "Content-Type: multipart/form-data; boundary=b", form, 200},
			{"POST /post", "Expect: 100-continue", "expected", 200},
			{"POST /post", chunked, "of unknown length", 200},
			{"POST /post", "", "", 200},
			{"PUT /put", "", strings.Repeat("\x00\xff", 100*kib), 200},
			{"PATCH /patch", "Content-Type: text/plain", "patch", 200},
			{"DELETE /delete", "", "", 200},
			{"GET /post", "", "", 405},
			{"GET /status/204", "", "", 204},
			{"GET /status/418", "", "", 418},
			{"GET /status/503", "", "", 503},
			{"GET /redirect/2", "", "", 302},
			{"GET /absolute-redirect/1", "", "", 302},
			{"GET /cookies", "Cookie: a=1; b=2", "", 200},
			{"GET /cookies/set?a=1", "", "", 302},
			{"GET /response-headers?Set-Cookie=b%3D1&Set-Cookie=a%3D2", "", "", 200},
			{"GET /basic-auth/ann/pw", "", "", 401},
			{"GET /basic-auth/ann/pw", "Authorization: Basic YW5uOnB3", "", 200},
			{"GET /bearer", "Authorization: Bearer token", "", 200},
			{"GET /etag/v1", `If-None-Match: "v1"`, "", 304},
			{"GET /range/1000", "Range: bytes=10-19", "", 206},
			{"GET /range/1000", "Range: bytes=2000-", "", 416},
			{"GET /bytes/50000?seed=1", "", "", 200},
			{"GET /stream-bytes/50000?seed=1&chunk_size=999", "", "", 200},
			{"GET /stream/5", "", "", 200},
			{"GET /drip?duration=50ms&numbytes=5&delay=0", "", "", 200},
			{"GET /trailers?X-Sum=abc", "", "", 200},
			{"GET /image/png", "Accept-Encoding: gzip", "", 200},
			{"GET /encoding/utf8", "", "", 200},
		} {
			r.run(row.request, func() {
				via := func(base string) outcome {
					method, target, _ := strings.Cut(row.request, " ")
					req, err := http.NewRequestWithContext(r.Context(), method, base+target, strings.NewReader(row.body))
					must(r, err)
					req.Host = "localhost"
					if row.field == chunked {
						req.ContentLength = -1
					} else if name, value, found := strings.Cut(row.field, ": "); found {
						req.Header.Set(name, value)
					}
					return fetch(r, client, req)
				}
				want, got := via(direct), via(g.url())
				contains(r, "direct status", want.status, fmt.Sprint(row.status))
				equal(r, "status", got.status, want.status)
				equal(r, "fields", got.fields, want.fields)
				equal(r, "body", got.body, want.body)
				equal(r, "trailers", got.trailers, want.trailers)
			})
		}
	})
}
