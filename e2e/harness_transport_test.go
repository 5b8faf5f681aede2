package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"testing"
)

// transport is what carries a wire test between its raw client, the gateway and its raw upstream.
type transport string

const (
	overPlain transport = "plain"
	// overTLS secures both sides.
	overTLS transport = "tls"
	// With these, one side of the gateway speaks HTTP/2 to a second gateway, which has no limits of
	// its own and speaks HTTP/1.1 to the test.
	overHTTP2In  transport = "h2-in"
	overHTTP2Out transport = "h2-out"
)

// eachTransport is for a test of what HTTP means, in any version.
func eachTransport(t *testing.T, test func(r *rig)) {
	t.Helper()
	over(t, test, overPlain, overTLS, overHTTP2In, overHTTP2Out)
}

// eachClient is for a test whose upstream breaks HTTP/1.1, which no second gateway would pass on.
func eachClient(t *testing.T, test func(r *rig)) {
	t.Helper()
	over(t, test, overPlain, overTLS, overHTTP2In)
}

// eachHTTP1 is for a test of HTTP/1.1's own syntax or connections.
func eachHTTP1(t *testing.T, test func(r *rig)) {
	t.Helper()
	over(t, test, overPlain, overTLS)
}

func over(t *testing.T, test func(r *rig), transports ...transport) {
	t.Helper()
	t.Parallel()
	for _, transport := range transports {
		t.Run(string(transport), func(t *testing.T) {
			eachModel(t, func(r *rig) {
				if testing.Short() && transport != overPlain && r.model == "fused" {
					r.Skip("-short tries the other transports under one model")
				}
				if r.transport = transport; transport == overTLS {
					r.needLinux("SSL_CERT_FILE must name the trusted CA")
					r.ca = newTestCA(r.T)
					r.env = append(r.env, "SSL_CERT_FILE="+r.ca.file)
				}
				test(r)
			})
		})
	}
}

func (r *rig) crossesHTTP2() bool { return r.transport == overHTTP2In || r.transport == overHTTP2Out }

// anyPort is how a test's configuration gives a listener's address.
const anyPort = `address: "127.0.0.1:0"`

// listenerKeys are those of a listener on a free port, for the rig's transport.
func (r *rig) listenerKeys() string {
	keys := anyPort
	switch r.transport {
	case overTLS:
		keys += fmt.Sprintf(", tls: {certificates: [{%s}]}", r.ca.issue().yaml())
	case overHTTP2In:
		keys += ", h2c: true"
	}
	return keys
}

// translator starts a gateway that takes either version and passes all to url. It returns its address.
func (r *rig) translator(url string) string {
	r.Helper()
	g := r.launch("run", "--config", writeFile(r, r.TempDir(), "translator.yaml", fmt.Sprintf(`
listeners: {default: {address: "127.0.0.1:0", h2c: true, limits: {headerBytes: 1MiB}}}
clientIP: {trustedProxies: [127.0.0.1]}
admin: none
shutdown: {drain: 0s}
engine: {model: fused, reactors: 1}
routes: [{backend: %q}]`, url)))
	r.own(closerFunc(g.stop)) // so that the gateway under test is left with no connection
	return g.addr
}

// secured is a TLS connection whose half-close reaches TCP too.
type secured struct{ *tls.Conn }

func (s secured) CloseWrite() error {
	if err := s.Conn.CloseWrite(); err != nil {
		return err
	}
	return tcpOf(s).CloseWrite()
}

func tcpOf(conn net.Conn) *net.TCPConn {
	if s, ok := conn.(secured); ok {
		conn = s.NetConn()
	}
	return conn.(*net.TCPConn)
}

type securedListener struct {
	net.Listener
	settings *tls.Config
}

func (l securedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return secured{tls.Server(conn, l.settings)}, nil
}
