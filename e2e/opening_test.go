package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
)

// deaf is a connection that never hears its peer.
type deaf struct{ net.Conn }

func (deaf) Read([]byte) (int, error) { return 0, io.EOF }

// stallHandshake sends a whole ClientHello and nothing more.
func (g *gateway) stallHandshake(ca *testCA) *wire {
	c := g.dial()
	_ = tls.Client(deaf{c.conn}, ca.clientTLS()).Handshake() // it fails at its first read
	return c
}

func TestClientsThatStallInTheHandshakeDoNotLockOutTheOthers(t *testing.T) {
	eachModel(t, func(r *rig) {
		ca := newTestCA(r.T)
		g := r.site(`
engine: {model: %s, reactors: 1, handshakes: 4}
listeners: {default: {%s, tls: {%s}, timeouts: {readHeaders: 1h}}}
routes: [{respond: {}}]`, r.model, anyPort, tlsFiles(ca.issue()))
		for range 100 {
			g.stallHandshake(ca)
			g.open("\x16\x03\x01\x02")
			g.dial()
		}
		r.tlsAccepted(g.addr, ca.clientTLS())
		g.awaitStderr("see engine.handshakes")
	})
}

func TestAHandshakeHasADeadline(t *testing.T) {
	eachModel(t, func(r *rig) {
		ca := newTestCA(r.T)
		g := r.start("listeners: {default: {%s, tls: {%s}, timeouts: {readHeaders: 200ms}}}\nroutes: [{backend: %q, timeouts: {connect: 200ms}}]",
			anyPort, tlsFiles(ca.issue()), r.refusingURL())
		for _, c := range []*wire{g.dial(), g.open("\x16\x03"), g.stallHandshake(ca)} {
			c.awaitClose()
		}
		mute := r.proxy("https://"+r.listener().Addr().String(), "timeouts: {connect: 200ms}")
		mute.expectProblem(mute.get("/"), 504, "connect_timeout")
	})
}

func TestPlainHTTPOnATLSPortGetsAReadable400(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start(tlsSite, tlsFiles(newTestCA(r.T).issue()))
		reply := g.get("/")
		g.expectProblem(reply, 400, "bad_request")
		contains(r, "body", reply.body, "this port speaks HTTPS")
	})
}

// dribbling writes a few bytes at a time.
type dribbling struct{ net.Conn }

func (d dribbling) Write(p []byte) (n int, err error) {
	for ; n < len(p) && err == nil; time.Sleep(50 * time.Microsecond) {
		var more int
		more, err = d.Conn.Write(p[n:min(n+97, len(p))])
		n += more
	}
	return n, err
}

// That crypto/tls can be asked again in the middle of a record is behaviour that it does not promise.
func TestRecordsThatArriveInPiecesAreDecoded(t *testing.T) {
	eachModel(t, func(r *rig) {
		ca := newTestCA(r.T)
		g := r.start("listeners: {default: {%s, tls: {%s}}}\nroutes: [{backend: %q}]", anyPort, tlsFiles(ca.issue()), r.upstream().serve(echo).url)
		body := strings.Repeat("0123456789", 4000)
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			settings := ca.clientTLS()
			settings.MaxVersion = version
			c := newWire(r, tls.Client(dribbling{g.dial().conn}, settings))
			equal(r, "body", c.do(post("/", body)).seen().body, body)
		}
	})
}

const proxiedSite = `
clientIP: {trustedProxies: [%s]}
listeners:
  plain: {address: "127.0.0.1:0", proxyProtocol: true, h2c: true}
  secure: {address: "127.0.0.1:0", proxyProtocol: true, tls: {%s}}
routes: [{respond: {body: "{client.ip}", headers: {X-Client: "{client.ip}"}}}]`

func proxyHeader(t failer, version byte, client string) string {
	address := &net.TCPAddr{IP: net.ParseIP(client), Port: 1234}
	header, err := proxyproto.HeaderProxyFromAddrs(version, address, address).Format()
	must(t, err)
	return string(header)
}

func TestATrustedPeersProxyHeaderNamesTheClient(t *testing.T) {
	eachModel(t, func(r *rig) {
		ca := newTestCA(r.T)
		g := r.start(proxiedSite, "127.0.0.1", tlsFiles(ca.issue()))
		for header, client := range map[string]string{
			proxyHeader(r, 1, "192.0.2.7"): "192.0.2.7", proxyHeader(r, 1, "2001:db8::7"): "2001:db8::7",
			proxyHeader(r, 2, "192.0.2.7"): "192.0.2.7", proxyHeader(r, 2, "2001:db8::7"): "2001:db8::7",
			"PROXY UNKNOWN\r\n": "127.0.0.1", string(proxyproto.SIGV2) + "\x20\x00\x00\x00": "127.0.0.1",
		} {
			r.run(fmt.Sprintf("%.24q", header), func() {
				// The client is not a trusted proxy, so what it says of others does not count.
				g.do(header, request("GET /", "X-Forwarded-For: 203.0.113.9")).expectOK(map[bool]string{true: "203.0.113.9", false: client}[client == "127.0.0.1"])

				c := g.connect(r, g.listeners["secure"])
				for _, b := range []byte(header) {
					c.send(string([]byte{b}))
				}
				newWire(r, tls.Client(c.conn, ca.clientTLS())).do(request("GET /")).expectOK(client)

				h2 := r.frames(g.open(header, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").conn)
				must(r, h2.request(1, "GET", "/", true))
				contains(r, "fields", fmt.Sprint(nextFrame[*headersFrame](h2).Fields), `"x-client" = "`+client+`"`)
			})
		}
		for _, opening := range []string{
			request("GET /"), "PROXY TCP4 nonsense\r\n", "PROXY " + strings.Repeat("x", 200), string(proxyproto.SIGV2) + "\x21\x11\xff\xff",
		} {
			g.open(opening).expectClosed()
		}
		g.awaitStderr("PROXY protocol with 127.0.0.1 failed")
	})
}

func TestAnUntrustedPeersProxyHeaderIsNotBelieved(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start(proxiedSite, "10.0.0.0/8", tlsFiles(newTestCA(r.T).issue()))
		g.get("/").expectOK("127.0.0.1")
		for version := byte(1); version <= 2; version++ {
			g.do(proxyHeader(r, version, "192.0.2.7"), request("GET /")).expectStatus(400)
		}
	})
}
