package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

// outsideSite serves HTTPS and h2c in front of a page, an echo of bodies and an echo of messages.
func (r *rig) outsideSite(cert *testCert) *gateway {
	site := http.NewServeMux()
	site.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><p>hello") })
	site.HandleFunc("POST /", func(w http.ResponseWriter, req *http.Request) {
		n, err := io.Copy(io.Discard, req.Body)
		fmt.Fprint(w, n, err)
	})
	site.HandleFunc("GET /socket", func(w http.ResponseWriter, req *http.Request) {
		if conn, err := websocket.Accept(w, req, nil); err == nil {
			echo := websocket.NetConn(req.Context(), conn, websocket.MessageText)
			_, _ = io.Copy(echo, echo) // until the browser goes
			_ = conn.CloseNow()
		}
	})
	return r.start(`
listeners:
  secure: {address: "127.0.0.1:0", tls: {%s}}
  plain: {address: "127.0.0.1:0", h2c: true}
shutdown: {drain: 1s}
routes: [{backend: %q}]`, tlsFiles(cert), r.origin(site))
}

func (r *rig) output(program string, args ...string) string {
	r.Helper()
	cmd := exec.CommandContext(r.patient(), r.program(program), args...)
	cmd.Env = []string{} // and so no proxy
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

func TestCurlIsServedInEachProtocol(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.program("curl")
		ca := newTestCA(r.T)
		g := r.outsideSite(ca.issue())
		upload := "@" + writeFile(r, r.TempDir(), "upload", strings.Repeat("x", 5*mib))
		for want, args := range map[string][]string{
			"1.1 https": {"--http1.1", "https://" + g.addr},
			"2 https":   {"--http2", "https://" + g.addr},
			"2 http":    {"--http2-prior-knowledge", "http://" + g.listeners["plain"]},
			"1.1 http":  {"--http2", "http://" + g.listeners["plain"]}, // its Upgrade is declined
		} {
			got := r.output("curl", append(args, "-sS", "--cacert", ca.file, "--data-binary", upload, "-w", " %{http_version} %{scheme}")...)
			equal(r, "curl's output", strings.ToLower(got), fmt.Sprint(5*mib, " <nil> ", want))
		}
	})
}

func TestH2loadLosesNoRequest(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.outsideSite(newTestCA(r.T).issue())
		for _, url := range []string{"https://" + g.addr, "http://" + g.listeners["plain"]} {
			contains(r, "h2load's report", r.output("h2load", "-n", "600", "-c", "3", "-m", "20", url), "Application protocol: h2", "600 succeeded", "600 2xx")
		}
	})
}

func TestChromiumOpensAWebSocketFromAPageThatCameByHTTP2(t *testing.T) {
	r := alone(t)
	cert := newTestCA(t).issue()
	g := r.outsideSite(cert)
	key := sha256.Sum256(cert.pair.Leaf.RawSubjectPublicKeyInfo)
	b := r.browser("--ignore-certificate-errors-spki-list=" + base64.StdEncoding.EncodeToString(key[:]))
	b.call("Page.navigate", `{"url": `+quoted("https://"+g.addr)+"}")
	b.sees("p", "hello")
	equal(r, "protocol", b.eval(`performance.getEntriesByType("navigation")[0].nextHopProtocol`), "h2")
	equal(r, "echo", b.eval(`new Promise((resolve, reject) => {
		const socket = new WebSocket("wss://" + location.host + "/socket")
		socket.onopen = () => socket.send("ping")
		socket.onmessage = event => resolve(event.data)
		socket.onerror = () => reject(new Error("the socket failed"))
	})`), "ping")
}
