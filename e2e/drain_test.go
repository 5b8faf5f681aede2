package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestSignalDrainsWhatIsInFlightAndExits(t *testing.T) {
	eachHTTP1(t, func(r *rig) {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
			r.run(signal.String(), func() {
				up := r.upstream()
				g := r.proxy(up.url)
				idle := g.dial()
				warm(idle, up)
				waiting := g.open(request("GET /"))
				awaited := up.next()
				uploading := g.open(request("POST /", length(8)), "half")
				upload := up.next()
				reading := g.open(request("GET /"))
				source := up.next()
				source.send(response("200 OK", chunked))
				stream := reading.finalHead()

				g.signal(signal)
				g.awaitStderr("gateway: draining")
				idle.expectClosed()
				idle.close()

				awaited.answer(ok("awaited"))
				reply := waiting.reply()
				reply.expectOK("awaited")
				uploading.send("done")
				upload.answer(ok("stored"))
				equal(r, "upload", upload.body, "halfdone")
				uploading.reply().expectOK("stored")
				source.answer(chunk("rest"), lastChunk)
				stream.finish().expectOK("rest")
				for _, c := range []*wire{waiting, uploading, reading} {
					c.expectClosed()
					c.close()
				}
				g.awaitExit()
				equal(r, "access log lines", len(g.accessLog()), 4)
			})
		}
	})
}

func TestDrainingGatewayAnnouncesTheCloseAndStopsListening(t *testing.T) {
	eachHTTP1(t, func(r *rig) {
		r.needLinux("it watches /proc")
		r.reactors = 1
		up := r.upstream()
		g := r.proxy(up.url)
		// Dialling the old port would prove nothing: another test may have it by then.
		listeners := g.descriptors()
		idle := g.dial()
		warm(idle, up)
		c := g.open(request("GET /"))
		u := up.next()

		g.signal(syscall.SIGTERM)
		idle.expectClosed()
		r.eventually("the listening socket to close", func() bool { return !sharesASocket(listeners, g.descriptors()) })
		u.answer(ok("last"))
		c.reply().expectField("Connection", "close")
	})
}

func sharesASocket(a, b []string) bool {
	return slices.ContainsFunc(a, func(d string) bool { return strings.HasPrefix(d, "socket:") && slices.Contains(b, d) })
}

func TestDrainPeriodEndsWhatIsLeft(t *testing.T) {
	eachHTTP1(t, func(r *rig) {
		up := r.upstream()
		g := r.start("shutdown: {drain: %v}\nroutes: [{path: /, backend: %q}]", shortTimeout, up.url)
		waiting := g.open(request("GET /"))
		awaited := up.next()
		reading := g.open(request("GET /"))
		up.next().send(response("200 OK", chunked))
		stream := reading.finalHead()
		tunnelled, _ := tunnel(g, up)

		defer r.notBefore(shortTimeout)()
		g.stop()
		stream.expectBroken("")
		tunnelled.expectClosed()
		if rest := waiting.awaitClose(); rest != "" {
			contains(r, "the waiting client's reply", rest, "HTTP/1.1 503 ")
		}
		equal(r, "logged reason of the waiting request", g.logged(awaited.id()).Reason, "shutdown")
		g.expectLogged(stream.id(), 200, "shutdown")
	})
}
