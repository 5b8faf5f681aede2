package e2e

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// dify is a gateway on examples/dify.yaml, with mock services.
type dify struct {
	administered
	api, web, plugins *upstream
	// address is what every name resolves to.
	address *atomic.Pointer[[4]byte]
}

// dify lets later variables replace its own. The file includes what is written to d.dir.
func (r *rig) dify(variables ...string) dify {
	d := dify{api: r.upstream(), web: r.upstream(), plugins: r.upstream(), address: new(atomic.Pointer[[4]byte])}
	d.address.Store(&[4]byte{127, 0, 0, 1})
	d.dir = r.TempDir()
	r.env = append([]string{
		"MODEL=" + r.model, "LISTEN=127.0.0.1:0", "ADMIN=127.0.0.1:0", "EXTRA=" + d.dir, "RESOLVER=" + r.nameServer(d.address),
		"API=" + d.api.url, "WEB=" + d.web.url, "PLUGINS=" + d.plugins.url,
	}, variables...)
	d.gateway = r.launch("run", "--config", filepath.Join(moduleRoot, "examples", "dify.yaml"))
	d.admin = "127.0.0.1:" + adminLine.FindStringSubmatch(d.stderr.String())[1]
	return d
}

// difyChat is an event stream whose head has reached the client.
type difyChat struct {
	client *wire
	source *call
	reply  *message
}

func (d dify) chat() difyChat {
	d.r.Helper()
	c := d.open(post("/v1/chat-messages", "{}"))
	u := d.api.next()
	u.finish()
	u.send(response("200 OK", "Content-Type: text/event-stream", chunked))
	return difyChat{c, u, c.finalHead()}
}

func (c difyChat) event(i int) {
	event := fmt.Sprintf("data: %d\n\n", i)
	c.source.send(chunk(event))
	c.reply.expectNext(event)
}

func (c difyChat) end() {
	c.source.answer(lastChunk)
	c.reply.finish().expectOK("")
}

func TestDifySendsEachRequestToItsService(t *testing.T) {
	eachModel(t, func(r *rig) {
		d := r.dify()
		for path, service := range map[string]*upstream{
			"/console/api/x": d.api, "/api/x": d.api, "/v1/x": d.api, "/files/x": d.api, "/mcp/x": d.api, "/triggers/x": d.api,
			"/explore": d.web, "/": d.web, "/e/abc?x=1": d.plugins,
		} {
			c := d.open(post(path, "{}", "Host: app.test:8080"))
			u := service.next()
			equal(r, "target", u.target(), path)
			u.expectField("Host", "app.test:8080")
			u.expectField("X-Forwarded-For", "127.0.0.1")
			u.expectField("X-Forwarded-Proto", "http")
			if service == d.plugins {
				u.expectField("Dify-Hook-Url", "http://app.test:8080/e/abc?x=1")
			}
			u.answer(ok("ok"))
			c.reply().expectOK("ok")
		}
	})
}

func TestDifyLimitsSilenceAndNotLength(t *testing.T) {
	eachModel(t, func(r *rig) {
		const silence = 2 * time.Second
		d := r.dify("SILENCE=" + silence.String())
		unanswered := d.open(request("GET /v1/x"))
		d.api.next()
		stalled := d.chat()
		stalled.event(0)
		slow := d.open(request("GET /v1/x"))
		thinking := d.api.next()
		time.Sleep(silence / 6)
		thinking.answer(ok("thought"))
		slow.reply().expectOK("thought")

		lively := d.chat()
		for i, start := 0, time.Now(); time.Since(start) < silence*3/2; i++ {
			lively.event(i)
			time.Sleep(100 * time.Millisecond)
		}
		lively.end()
		d.expectProblem(unanswered.reply(), 504, "upstream_timeout")
		stalled.reply.expectBroken("")
		d.expectLogged(stalled.reply.id(), 200, "upstream_stalled")
	})
}

func TestDifyCancelsTheCallOfAClientThatLeaves(t *testing.T) {
	eachModel(t, func(r *rig) {
		d := r.dify()
		waiting := d.open(request("GET /v1/x"))
		u := d.api.next()
		waiting.close()
		u.expectClosed()
		equal(r, "reason", d.logged(u.id()).Reason, "client_abort")

		chat := d.chat()
		chat.event(0)
		chat.client.close()
		chat.source.expectClosed()
		d.expectLogged(chat.reply.id(), 200, "client_abort")
	})
}

func TestDifyTakesUploadsUpToItsLimit(t *testing.T) {
	eachModel(t, func(r *rig) {
		d := r.dify("MAX_BODY=100KB")
		d.api.serve(echo)
		for _, upload := range []func(body string) string{
			func(body string) string { return post("/files/upload", body) },
			func(body string) string { return request("POST /files/upload", chunked) + chunk(body) + lastChunk },
		} {
			fits := strings.Repeat("0123456789", 9_000)
			equal(r, "upload", d.do(upload(fits)).seen().body, fits)
			d.expectProblem(d.do(upload(strings.Repeat("x", 101_000))), 413, "body_too_large")
		}
	})
}

func TestDifyFindsItsAPIAtANewAddress(t *testing.T) {
	eachModel(t, func(r *rig) {
		_, port, _ := net.SplitHostPort(strings.TrimPrefix(r.refusingURL(), "http://"))
		d := r.dify("API=http://api.test:"+port, "DNS_REFRESH=100ms")
		defer d.stop() // its lookups would count as leaked descriptors
		d.web.serve(says("web"))
		d.get("/v1/x").expectStatus(502)
		d.get("/").expectOK("web")

		listener, err := net.Listen("tcp", "127.0.0.2:"+port)
		must(r, err)
		r.upstreamOn(listener).serve(says("back"))
		d.address.Store(&[4]byte{127, 0, 0, 2})
		r.eventually("the api to be found", func() bool { return d.get("/v1/x").body == "back" })
	})
}

func TestDifyHoldsRequestsThroughReloads(t *testing.T) {
	eachModel(t, func(r *rig) {
		d := r.dify()
		d.web.serve(says("web"))
		chat := d.chat()
		const held = 300
		memoryStayedFlat := d.watchMemory(flatMemory)
		var clients []*wire
		var calls []*call
		for i := range held {
			clients, calls = append(clients, d.open(request(fmt.Sprint("GET /v1/", i)))), append(calls, d.api.next())
		}
		d.get("/").expectOK("web")
		memoryStayedFlat()

		for _, row := range []struct{ rules, outcome string }{
			{"routes: [{exact: /new, respond: {body: new}}]", "gateway: reloaded"},
			{"routes: [{exact: /new, respond: {bdoy: newer}}]", "reload refused"},
		} {
			writeFile(r, d.dir, "extra.yaml", row.rules)
			d.awaitNew(func() { d.signal(syscall.SIGHUP) }, row.outcome)
			d.get("/new").expectOK("new")
			chat.event(0)
		}
		chat.end()
		for i, u := range calls {
			u.answer(ok(u.target()))
			clients[i].reply().expectOK(fmt.Sprint("/v1/", i))
		}
	})
}

func TestDifySlowsTheStreamOfAClientThatStopsReading(t *testing.T) {
	eachModel(t, func(r *rig) {
		d := r.dify()
		chat := d.chat()
		memoryStayedFlat := d.watchMemory(flatMemory)
		floodBody(chat.source.wire, chunk, lastChunk).expectSlowed(r)
		memoryStayedFlat()
	})
}

func TestDifyLetsStreamsFinishWhenItIsStopped(t *testing.T) {
	eachModel(t, func(r *rig) {
		d := r.dify()
		chat := d.chat()
		d.ask("GET /readyz", "").expectStatus(200)
		d.signal(syscall.SIGTERM)
		d.awaitStderr("gateway: draining")
		d.ask("GET /readyz", "").expectStatus(503)
		chat.event(0)
		chat.end()
		chat.client.close()
		d.awaitExit()
		equal(r, "exit status", d.cmd.ProcessState.ExitCode(), 0)
	})
}
