package e2e

import (
	"strings"
	"testing"
	"time"
)

const (
	// shortTimeout is for a timeout that the test lets expire.
	shortTimeout = 300 * time.Millisecond
	// roomyTimeout is for one that must not expire while the test keeps busy,
	// however loaded the machine is.
	roomyTimeout = 1500 * time.Millisecond
)

// notBefore returns a check that the timeout has had time to pass. It allows
// for a coarse clock, and sets no upper bound.
func (r *rig) notBefore(timeout time.Duration) (check func()) {
	start := time.Now()
	return func() {
		r.Helper()
		if took := time.Since(start); took < timeout*8/10 {
			r.Fatalf("a timeout of %v expired after %v", timeout, took)
		}
	}
}

func timeout(name string, limit time.Duration) string {
	return "timeouts: {" + name + ": " + limit.String() + "}"
}

// trickle sends piece again and again until the connection fails.
func trickle(w *wire, piece string) {
	w.async(func(w *wire) {
		for {
			w.send(piece)
			time.Sleep(20 * time.Millisecond)
		}
	})
}

func TestConnectTimeoutGives504(t *testing.T) {
	eachTransport(t, func(r *rig) {
		g := r.proxy(r.unreachableURL(), timeout("connect", shortTimeout))
		defer r.notBefore(shortTimeout)()
		g.expectProblem(g.get("/"), 504, "connect_timeout")
	})
}

func TestFirstByteTimeoutGives504AndOnlyOnItsRoute(t *testing.T) {
	eachTransport(t, func(r *rig) {
		up := r.upstream()
		g := r.start(`
defaults: {%s}
routes:
  - {path: /, backend: %[2]q}
  - {path: /patient, timeouts: {firstByte: none}, backend: %[2]q}
`, timeout("firstByte", shortTimeout), up.url)
		patient := g.open(request("GET /patient"))
		held := up.next()

		expired := r.notBefore(shortTimeout)
		c := g.open(request("GET /"))
		u := up.next()
		g.expectProblem(c.reply(), 504, "upstream_timeout")
		expired()
		u.expectClosed()

		held.answer(ok("at last"))
		patient.reply().expectOK("at last")
		equal(r, "deliveries", up.requests.Load(), 2)
	})
}

func TestIdleTimeoutBreaksAStalledReply(t *testing.T) {
	eachTransport(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, timeout("idle", shortTimeout))
		c := g.open(request("GET /"))
		u := up.next()
		time.Sleep(2 * shortTimeout) // the wait for the head is firstByte's to limit
		defer r.notBefore(shortTimeout)()
		u.send(response("200 OK", chunked), chunk("first"))
		reply := c.finalHead()
		reply.expectBroken("first")
		u.expectClosed()
		g.expectLogged(reply.id(), 200, "upstream_stalled")
	})
}

func TestIdleTimeoutEndsAnUploadThatTheUpstreamDoesNotRead(t *testing.T) {
	eachTransport(t, func(r *rig) {
		g := r.proxy(r.upstream().url, timeout("idle", shortTimeout))
		c := g.open(request("POST /", length(floodSize)))
		floodBody(c, verbatim, "")
		g.expectProblem(c.reply(), 504, "upstream_stalled")
	})
}

func TestClientIdleTimeoutEndsStalledClientsButNotWaitingOnes(t *testing.T) {
	eachTransport(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, timeout("clientIdle", roomyTimeout))
		waiting := g.open(post("/", "body"))
		awaited := up.next()

		expired := r.notBefore(roomyTimeout)
		mute := g.open(request("POST /", length(100)), "first")
		upload := up.next()
		g.open(request("GET /never-read"))
		download := up.next()
		download.send(response("200 OK", length(floodSize)))
		floodBody(download.wire, verbatim, "")

		g.expectProblem(mute.reply(), 408, "client_timeout")
		expired()
		if r.transport != overHTTP2In { // where only its stream ends
			mute.expectClosed()
		}
		upload.expectBroken("first")
		g.expectLogged(download.id(), 200, "client_timeout")
		download.expectClosed()
		awaited.answer(ok("late"))
		waiting.reply().expectOK("late")
	})
}

func TestRequestTimeoutLimitsTheWholeExchange(t *testing.T) {
	eachTransport(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, timeout("request", roomyTimeout))
		defer r.notBefore(roomyTimeout)()
		waiting := g.open(request("GET /"))
		silent := up.next()
		reading := g.open(request("GET /"))
		steady := up.next()
		steady.send(response("200 OK", chunked))
		trickle(steady.wire, chunk("."))

		reply := reading.finalHead()
		reply.expectBroken(strings.Repeat(".", 10_000))
		g.expectLogged(reply.id(), 200, "request_timeout")
		g.expectProblem(waiting.reply(), 504, "request_timeout")
		silent.expectClosed()
	})
}

func TestTimeoutsLimitSilenceNotLength(t *testing.T) {
	eachTransport(t, func(r *rig) {
		up := r.upstream()
		g := r.start(`
listeners:
  main: {address: "127.0.0.1:0", timeouts: {readHeaders: %[1]v, keepAlive: %[1]v}}
defaults: {timeouts: {connect: %[1]v, firstByte: %[1]v, idle: %[1]v, clientIdle: %[1]v}}
routes: [{path: /, backend: %[2]q}]
`, roomyTimeout, up.url)
		uploader := g.open(request("POST /", chunked))
		upload := up.next()
		downloader := g.open(request("GET /"))
		download := up.next()
		download.send(response("200 OK", chunked))
		stream := downloader.finalHead()
		talker, listener := tunnel(g, up)

		for start := time.Now(); time.Since(start) < 3*roomyTimeout; time.Sleep(50 * time.Millisecond) {
			uploader.send(chunk("up"))
			download.send(chunk("down"))
			talker.send("through")
			upload.expectNext("up")
			stream.expectNext("down")
			listener.expectRaw("through")
		}
		uploader.send(lastChunk)
		download.send(lastChunk)
		listener.send("back")
		upload.answer(ok("stored"))
		uploader.reply().expectOK("stored")
		stream.finish().expectOK("")
		talker.expectRaw("back")
	})
}

func TestSlowHeadGets408(t *testing.T) {
	eachHTTP1(t, func(r *rig) {
		g := r.start(`
listeners:
  main: {address: "127.0.0.1:0", %s}
routes: [{path: /, respond: {status: 200}}]
`, timeout("readHeaders", roomyTimeout))
		defer r.notBefore(roomyTimeout)()
		const start = "GET / HTTP/1.1\r\nX-Slow: "
		mute, stalled, trickling, second := g.dial(), g.open(start), g.open(start), g.open(request("GET /"), start)
		trickle(trickling, "x")
		second.reply().expectStatus(200)
		for _, c := range []*wire{stalled, trickling, second} {
			g.expectProblem(c.reply(), 408, "client_timeout")
			c.expectClosed()
		}
		mute.awaitClose()
	})
}

func TestIdleKeepAliveConnectionIsClosedSilently(t *testing.T) {
	eachHTTP1(t, func(r *rig) {
		g := r.start(`
listeners:
  main: {address: "127.0.0.1:0", %s}
routes: [{path: /, respond: {status: 200}}]
`, timeout("keepAlive", shortTimeout))
		expired := r.notBefore(shortTimeout)
		c := g.open(request("GET /"))
		c.reply().expectStatus(200)
		c.expectClosed()
		expired()
		c.close()
		g.stop()
		equal(r, "access log lines", len(g.accessLog()), 1)
	})
}
