package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

// tunedH2C serves handler with limits of the test's choosing, and returns its URL as an endpoint.
func (r *rig) tunedH2C(tune func(*http.Server), handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = speaking("h2c")
	tune(server.Config)
	server.Start()
	r.own(closerFunc(func() {
		server.CloseClientConnections()
		server.Close()
	}))
	return "h2c://" + server.Listener.Addr().String()
}

func TestABurstReachesAnUpstreamThatAllowsFewStreams(t *testing.T) {
	const requests = 30
	eachModel(t, func(r *rig) {
		var arrived sync.WaitGroup
		arrived.Add(requests)
		g := r.proxy(r.tunedH2C(func(s *http.Server) { s.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 2} },
			func(http.ResponseWriter, *http.Request) {
				arrived.Done()
				arrived.Wait()
			}), "timeouts: {connect: 1m}")
		var clients []*wire
		for range requests {
			clients = append(clients, g.open(request("GET /")))
		}
		for _, c := range clients {
			c.reply().expectStatus(200)
		}
	})
}

func TestAnUpstreamWithoutHTTP2IsNamedAsSuch(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.proxy("h2c://" + r.originSpeaking("http/1.1", nil, http.NotFound))
		reply := g.get("/")
		g.expectProblem(reply, 502, "connect_failed")
		contains(r, "logged cause", g.logged(reply.id()).Error, "if it speaks HTTP/1.1")
	})
}

func TestAHeadOverTheUpstreamsLimitIsNotTheEndpointsFault(t *testing.T) {
	eachModel(t, func(r *rig) {
		url := r.tunedH2C(func(s *http.Server) { s.MaxHeaderBytes = kib }, func(http.ResponseWriter, *http.Request) {})
		g := r.start("backends: {b: {endpoints: %q, circuitBreaker: {minRequests: 2, openFor: 1h}}}\nroutes: [{backend: b}]", url)
		for range 4 {
			g.expectProblem(g.get("/", "X-Big: "+strings.Repeat("v", 4*kib)), 431, "head_too_large")
		}
		g.get("/").expectStatus(200)
	})
}

func TestARequestOutlastsSeveralGoAwaysInARow(t *testing.T) {
	eachModel(t, func(r *rig) {
		listener := r.listener()
		g := r.proxy("h2c://" + listener.Addr().String())
		c := g.open(post("/", ""))
		for range 5 {
			up := r.acceptH2C(listener)
			nextFrame[*headersFrame](up)
			must(r, up.WriteGoAway(0, http2.ErrCodeNo, nil))
		}
		up := r.acceptH2C(listener)
		must(r, up.head(nextFrame[*headersFrame](up).StreamID, true, ":status", "204"))
		c.reply().expectStatus(204)

		// This stream was taken, whatever the upstream's parting words.
		c.send(post("/", ""))
		must(r, up.WriteGoAway(nextFrame[*headersFrame](up).StreamID, http2.ErrCodeNo, []byte("graceful shutdown GOAWAY")))
		must(r, up.conn.Close())
		reply := c.reply()
		g.expectProblem(reply, 502, "upstream_closed")
		equal(r, "attempts", g.logged(reply.id()).Attempts, 1)
	})
}

func TestAnUploadThatKeepsMovingToAnHTTP2UpstreamIsNotIdle(t *testing.T) {
	const steps, step, idle = 60, 16 * kib, 2 * time.Second
	eachModel(t, func(r *rig) {
		g := r.proxy(r.tunedH2C(func(s *http.Server) { s.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: step} },
			func(w http.ResponseWriter, req *http.Request) {
				var total int64
				for range steps {
					time.Sleep(idle / 40)
					n, _ := io.CopyN(io.Discard, req.Body, step) // the total tells
					total += n
				}
				fmt.Fprint(w, total)
			}), fmt.Sprintf("timeouts: {idle: %v}", idle))
		g.do(post("/", strings.Repeat("x", steps*step))).expectOK(fmt.Sprint(steps * step))
	})
}

func TestAnUploadThatTheUpstreamLeavesUnreadDoesNotStopLaterOnes(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.proxy(r.tunedH2C(func(*http.Server) {}, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/deaf" {
				<-req.Context().Done()
			}
			_, _ = io.Copy(w, req.Body) // the comparison tells
		}))
		stuck := g.open(request("POST /deaf", length(1<<30)))
		for piece, err := make([]byte, mib), error(nil); err == nil; _, err = stuck.conn.Write(piece) {
			must(r, stuck.conn.SetWriteDeadline(time.Now().Add(time.Second)))
		}
		g.do(post("/", "later")).expectOK("later")
	})
}

func TestTheWindowOfAClientsConnectionHasRoomForEveryStreams(t *testing.T) {
	eachModel(t, func(r *rig) {
		c := r.start(h2cSite, "limits: {streams: 100}", r.refusingURL()).h2c()
		stream, _ := nextFrame[*http2.SettingsFrame](c).Value(http2.SettingInitialWindowSize)
		const initial = 65535
		equal(r, "the connection's window", initial+nextFrame[*http2.WindowUpdateFrame](c).Increment, 100*stream)
	})
}

func TestOnClientCloseFinishDeliversTheRequestsOfAnHTTP2ClientThatLeavesAtOnce(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		g := r.start("listeners: {default: {%s, h2c: true}}\nroutes: [{backend: %q, onClientClose: finish}]", anyPort, up.url)
		c := g.h2c()
		for stream := uint32(1); stream < 40; stream += 2 {
			must(r, c.request(stream, "POST", "/", false))
			must(r, c.WriteData(stream, true, []byte("order")))
			must(r, c.WriteRSTStream(stream, http2.ErrCodeCancel))
			u := up.next()
			u.finish()
			equal(r, "body", u.body, "order")
			u.answer(ok(""))
		}
	})
}

func TestAClientThatNeverSendsThePrefaceDoesNotHoldADrain(t *testing.T) {
	eachModel(t, func(r *rig) {
		ca := newTestCA(r.T)
		g := r.start("listeners: {default: {%s, tls: {%s}}}\nroutes: [{respond: {}}]\nshutdown: {drain: 8s}", anyPort, tlsFiles(ca.issue()))
		settings := ca.clientTLS()
		settings.NextProtos = []string{"h2"}
		_, err := r.tlsWire(g.addr, settings).conn.Read(make([]byte, 1)) // of the gateway's SETTINGS
		must(r, err)
		g.signal(syscall.SIGTERM)
		g.awaitExit()
		equal(r, "the drain ran out", strings.Contains(g.stderr.String(), "the drain is over"), false)
	})
}

func TestAnUpstreamThatStallsInTheHandshakeDoesNotLockOutTheOthers(t *testing.T) {
	eachModel(t, func(r *rig) {
		ca, mute := newTestCA(r.T), r.listener()
		g := r.site(`
engine: {model: %s, reactors: 1, upstreamReactors: 1, handshakes: 2}
defaults: {timeouts: {connect: 1h}}
backends: {good: {endpoints: "https://%s", tls: {ca: %q}}}
routes: [{path: /mute, backend: "https://%s"}, {backend: good}]`, r.model, r.originSpeaking("http/1.1", ca, http.NotFound), ca.file, mute.Addr())
		for range 2 {
			g.open(request("GET /mute"))
			conn, err := mute.Accept()
			must(r, err)
			r.own(conn)
			_, err = conn.Read(make([]byte, 1)) // of the ClientHello
			must(r, err)
		}
		g.get("/").expectStatus(404)
	})
}

func TestRequestsThatMeetTheIdleTimeoutOfAnHTTP2ConnectionSucceedAndLeaveNoneOpen(t *testing.T) {
	eachModel(t, func(r *rig) {
		var open atomic.Int32
		url := r.tunedH2C(func(s *http.Server) {
			s.ConnState = func(_ net.Conn, state http.ConnState) {
				open.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
			}
		}, func(http.ResponseWriter, *http.Request) {})
		c := r.start("backends: {b: {endpoints: %q, pool: {idleTimeout: 2ms}}}\nroutes: [{backend: b, timeouts: {connect: 5s}}]", url).dial()
		for i := range 300 {
			c.do(request("GET /")).expectStatus(200)
			time.Sleep(time.Millisecond + time.Duration(i%10)*100*time.Microsecond)
		}
		r.eventually("the connections to close", func() bool { return open.Load() == 0 })
	})
}
