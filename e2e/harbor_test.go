package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// harborCerts writes the files that examples/harbor.yaml needs, and returns their folder.
func harborCerts(ca *testCA) string {
	dir, server, proxy := filepath.Join(ca.t.TempDir(), "certs"), ca.issue(), ca.issue("proxy")
	for name, text := range map[string]string{
		"server.crt": server.certPEM, "server.key": server.keyPEM,
		"proxy.crt": proxy.certPEM, "proxy.key": proxy.keyPEM, "internal-ca.crt": ca.own.certPEM,
	} {
		writeFile(ca.t, dir, name, text)
	}
	return dir
}

// harborWithCerts returns the path of a copy of examples/harbor.yaml that has its certificates beside it.
func harborWithCerts(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(moduleRoot, "examples", "harbor.yaml"))
	must(t, err)
	return writeFile(t, filepath.Dir(harborCerts(newTestCA(t))), "harbor.yaml", string(text))
}

func TestHarborFindsItsCertificatesBesideTheFile(t *testing.T) {
	t.Parallel()
	contains(t, "check", command(t, ".", 0, "check", "--config", harborWithCerts(t)), "ok (listeners: 3")
}

// harbor is a gateway on examples/harbor.yaml, with mock services.
type harbor struct {
	*gateway
	ca           *testCA
	certs, temp  string
	portal, core *upstream
}

// harbor lets later variables replace its own.
func (r *rig) harbor(variables ...string) harbor {
	ca := newTestCA(r.T)
	h := harbor{ca: ca, certs: harborCerts(ca), temp: r.TempDir(), portal: r.tlsUpstream(ca.demandingTLS()), core: r.tlsUpstream(ca.demandingTLS())}
	r.env = []string{"MODEL=" + r.model, "CERTS=" + h.certs, "TMPDIR=" + h.temp, "PORTAL=" + h.portal.url, "CORE=" + h.core.url}
	for _, name := range []string{"HTTPS", "HTTP", "METRICS", "ADMIN"} {
		r.env = append(r.env, name+"=127.0.0.1:0")
	}
	for _, name := range []string{"CORE_METRICS", "JOB_METRICS", "REGISTRY_METRICS", "EXPORTER"} {
		r.env = append(r.env, name+"="+r.upstream().serve(says(name)).url)
	}
	r.env = append(r.env, variables...)
	h.gateway = r.launch("run", "--config", filepath.Join(moduleRoot, "examples", "harbor.yaml"))
	return h
}

// ask sends bytes on a new TLS connection.
func (h harbor) ask(parts ...string) *wire {
	c := h.r.tlsWire(h.addr, h.ca.clientTLS())
	c.send(parts...)
	return c
}

func expectHarborFields(reply *message) {
	reply.expectField("Strict-Transport-Security", "max-age=31536000; includeSubDomains")
	reply.expectField("X-Frame-Options", "DENY")
	reply.expectField("Content-Security-Policy", "frame-ancestors 'none'")
}

func TestHarborSendsEachRequestToItsService(t *testing.T) {
	eachModel(t, func(r *rig) {
		h := r.harbor()
		_, port, _ := net.SplitHostPort(h.addr)
		moved := h.connect(r, h.listeners["http"]).do(post("/x?y=1", "a"))
		moved.expectStatus(308)
		moved.expectField("Location", "https://localhost:"+port+"/x?y=1")

		for path, service := range map[string]*upstream{"/": h.portal, "/api/x": h.core, "/c/login": h.core, "/v2/": h.core, "/service/token?a": h.core} {
			c := h.ask(request("GET "+path, "Host: reg.test:8443", "X-Forwarded-Proto: http"))
			u := service.next()
			equal(r, "target", u.target(), path)
			equal(r, "client certificate", u.tlsState().PeerCertificates[0].Subject.CommonName, "proxy")
			u.expectField("Host", "reg.test:8443")
			u.expectField("X-Forwarded-Proto", "https")
			u.answer(ok("ok"))
			reply := c.reply()
			reply.expectOK("ok")
			expectHarborFields(reply)
		}
		h.ask(request("GET /v1/_ping")).reply().expectStatus(404)
		h.ask(post("/service/notifications", "{}")).reply().expectStatus(404)
		equal(r, "requests at the services", h.portal.requests.Load()+h.core.requests.Load(), 5)

		for query, want := range map[string]string{"?comp=core": "CORE_METRICS", "?comp=jobservice": "JOB_METRICS", "?comp=registry": "REGISTRY_METRICS", "": "EXPORTER"} {
			h.connect(r, h.listeners["metrics"]).do(request("GET /metrics" + query)).expectOK(want)
		}

		behind := r.harbor("BALANCERS=127.0.0.1")
		behind.core.serve(echo)
		behind.ask(request("GET /v2/", "X-Forwarded-Proto: http")).reply().seen().expectField("X-Forwarded-Proto", "http")
	})
}

func TestHarborRelaysChallengesAndRanges(t *testing.T) {
	eachModel(t, func(r *rig) {
		h := r.harbor()
		const challenge = `Bearer realm="https://reg.test/service/token",service="harbor-registry"`
		c := h.ask(request("GET /v2/"))
		h.core.next().answer(response("401 Unauthorized", "WWW-Authenticate: "+challenge, length(0)))
		reply := c.reply()
		reply.expectStatus(401)
		reply.expectField("WWW-Authenticate", challenge)

		c.send(request("GET /v2/a/blobs/b", "Range: bytes=2-4"))
		u := h.core.next()
		u.expectField("Range", "bytes=2-4")
		u.answer(response("206 Partial Content", "Content-Range: bytes 2-4/5000000000", length(3)), "cde")
		reply = c.reply()
		reply.expectStatus(206)
		reply.expectField("Content-Range", "bytes 2-4/5000000000")
		equal(r, "body", reply.body, "cde")

		c.send(request("HEAD /v2/a/blobs/b"))
		h.core.next().answer(response("200 OK", length(5000000000)))
		c.finalHead().expectField("Content-Length", "5000000000")
	})
}

func TestHarborFlagsCookiesByService(t *testing.T) {
	eachModel(t, func(r *rig) {
		h := r.harbor()
		for path, service := range map[string]*upstream{"/": h.portal, "/c/login": h.core} {
			c := h.ask(request("GET " + path))
			service.next().answer(ok("", "Set-Cookie: a=1", "Set-Cookie: b=2"))
			cookies := c.reply().fields.values("Set-Cookie")
			equal(r, "cookie lines", len(cookies), 2)
			for _, cookie := range cookies {
				flags := strings.Split(cookie, "; ")
				equal(r, "Secure in "+cookie, slices.Contains(flags, "Secure"), true)
				equal(r, "HttpOnly in "+cookie, slices.Contains(flags, "HttpOnly"), service == h.portal)
			}
		}
	})
}

func TestHarborsRegistryOutwaitsItsAPI(t *testing.T) {
	eachModel(t, func(r *rig) {
		h := r.harbor("API_TIMEOUT=2s")
		patient := h.ask(request("GET /v2/"))
		u := h.core.next()
		late := h.ask(request("GET /api/x")).reply()
		h.expectProblem(late, 504, "upstream_timeout")
		expectHarborFields(late)
		u.answer(ok("ok"))
		patient.reply().expectOK("ok")
	})
}

func TestHarborRefusesAServiceOfAnotherCA(t *testing.T) {
	eachModel(t, func(r *rig) {
		h := r.harbor("CORE=" + r.tlsUpstream(newTestCA(r.T).issue().serverTLS()).url)
		reply := h.ask(request("GET /v2/")).reply()
		h.expectProblem(reply, 502, "upstream_tls")
		expectHarborFields(reply)
	})
}

func TestHarborStreamsAnUploadThroughAChangeOfCertificate(t *testing.T) {
	movesMuch(t)
	eachModel(t, func(r *rig) {
		h := r.harbor()
		memoryStayedFlat := h.watchMemory(flatMemory)
		c := h.ask(request("PATCH /v2/a/blobs/uploads/1", chunked), chunk("first"))
		u := h.core.next()
		u.expectNext("first")

		next := h.ca.issue()
		(&testCert{certFile: h.certs + "/server.crt", keyFile: h.certs + "/server.key"}).replaceWith(r, next)
		h.awaitStderr("listener https has a new certificate")
		h.portal.serve(says("ok"))
		r.expectShown(h.addr, h.ca.clientTLS(), next)

		sent, got := sha256.New(), sha256.New()
		sending := c.async(func(w *wire) {
			for i := range floodSize / mib {
				piece := strings.Repeat(fmt.Sprintf("%07d ", i), mib/8)
				_, _ = io.WriteString(sent, piece)
				w.send(chunk(piece))
			}
			w.send(lastChunk)
		})
		_, err := io.Copy(got, u.unread)
		must(r, err)
		r.wait(sending)
		equal(r, "digest", string(got.Sum(nil)), string(sent.Sum(nil)))
		u.answer(response("202 Accepted", length(0)))
		c.reply().expectStatus(202)
		memoryStayedFlat()
		files, err := os.ReadDir(h.temp)
		must(r, err)
		equal(r, "temporary files", len(files), 0)
	})
}
