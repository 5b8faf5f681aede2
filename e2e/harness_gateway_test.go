package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	listeningLine = regexp.MustCompile(`(?m)^gateway: listening on https?://(\S+) \((.+)\)$`)
	crashLine     = regexp.MustCompile(`WARNING: DATA RACE|panic|fatal error`)
)

// gateway is a running gateway process.
type gateway struct {
	r              *rig
	cmd            *exec.Cmd
	stdout, stderr *output
	exited         chan struct{}
	wantExit       int
	baseline       int               // descriptors open before any client came
	listeners      map[string]string // addresses by name
	addr           string            // the first listener's
}

// start runs a gateway on the given YAML, after filling in its fmt verbs. It
// adds the engine and admin keys, and a listener unless there are `listeners`.
func (r *rig) start(format string, args ...any) *gateway {
	r.Helper()
	config := fmt.Sprintf(format, args...)
	if !strings.Contains("\n"+config, "\nlisteners:") {
		config += "\nlisteners: {default: {" + anyPort + "}}"
	}
	config = strings.ReplaceAll(config, anyPort, r.listenerKeys())
	config += fmt.Sprintf("\nadmin: none\nengine: {model: %s, reactors: %d, upstreamReactors: %[2]d}\n", r.model, r.reactors)
	g := r.launch("run", "--config", writeFile(r, r.TempDir(), "gateway.yaml", config))
	if r.transport == overHTTP2In {
		g.addr = r.translator("h2c://" + g.addr)
	}
	return g
}

// proxy starts a gateway whose only route leads to url. Each setting is a
// route key with its value, such as "maxBody: 1KiB".
func (r *rig) proxy(url string, settings ...string) *gateway {
	r.Helper()
	if r.transport == overTLS {
		return r.start("backends: {up: {endpoints: [%q], host: preserve}}\nroutes: [{%s}]",
			url, strings.Join(append(settings, "path: /", "backend: up"), ", "))
	}
	return r.start("routes: [{%s}]", strings.Join(append(settings, "path: /", "backend: "+strconv.Quote(url)), ", "))
}

// launch runs any command that serves, and waits until it is ready.
func (r *rig) launch(args ...string) *gateway {
	r.Helper()
	args = append([]string{binary(r.T)}, args...)
	if r.descriptorLimit > 0 {
		args = append([]string{"sh", "-c", `ulimit -n "$0" && exec "$@"`, strconv.Itoa(r.descriptorLimit)}, args...)
	}
	g := &gateway{
		r: r, cmd: exec.Command(args[0], args[1:]...),
		stdout: new(output), stderr: new(output),
		exited: make(chan struct{}), listeners: map[string]string{},
	}
	g.cmd.Env, g.cmd.Stdout, g.cmd.Stderr = environment(r.env...), g.stdout, g.stderr
	must(r, g.cmd.Start())
	r.gateways = append(r.gateways, g)
	go func() {
		_ = g.cmd.Wait() // tearDown judges the exit code
		close(g.exited)
	}()

	g.awaitStderr("gateway: ready")
	for _, match := range listeningLine.FindAllStringSubmatch(g.stderr.String(), -1) {
		g.listeners[match[2]] = match[1]
		if g.addr == "" {
			g.addr = match[1]
		}
	}
	g.baseline = len(g.descriptors())
	return g
}

func (g *gateway) awaitStderr(text string) {
	g.r.Helper()
	poll(func() bool { return !g.running() || strings.Contains(g.stderr.String(), text) })
	contains(g.r, "standard error", g.stderr.String(), text)
}

func (g *gateway) running() bool {
	select {
	case <-g.exited:
		return false
	default:
		return true
	}
}

func (g *gateway) signal(s syscall.Signal) {
	g.r.Helper()
	must(g.r, g.cmd.Process.Signal(s))
}

func (g *gateway) awaitExit() {
	g.r.Helper()
	g.r.eventually("the gateway to exit", func() bool { return !g.running() })
}

// stop drains the gateway, after which its output is complete.
func (g *gateway) stop() {
	g.r.Helper()
	g.signal(syscall.SIGTERM)
	g.awaitExit()
}

func (g *gateway) tearDown() {
	r := g.r
	if g.running() && !r.Failed() && !poll(func() bool { return len(g.descriptors()) <= g.baseline }) {
		r.Errorf("descriptors leaked: %d were open at the start, and now %q", g.baseline, g.descriptors())
	}
	_ = g.cmd.Process.Signal(syscall.SIGTERM) // fails if the test has stopped it
	select {
	case <-g.exited:
	case <-time.After(patience):
		r.Errorf("the gateway still runs %v after SIGTERM", patience)
		_ = g.cmd.Process.Kill()
		<-g.exited
	}
	if g.cmd.ProcessState.ExitCode() != g.wantExit {
		r.Errorf("the gateway ended with %v, want exit status %d", g.cmd.ProcessState, g.wantExit)
	}
	if g.wantExit == 0 && crashLine.MatchString(g.stderr.String()) {
		r.Errorf("the gateway reported a race or a panic")
	}
	if r.Failed() {
		log := g.stdout.String()
		r.Logf("standard error:\n%.8000s\nend of the access log:\n%s", g.stderr, log[max(0, len(log)-1200):])
	}
}

// descriptors lists what the process has open. It is empty without /proc.
func (g *gateway) descriptors() []string {
	dir := fmt.Sprintf("/proc/%d/fd/", g.cmd.Process.Pid)
	entries, _ := os.ReadDir(dir)
	var open []string
	for _, entry := range entries {
		if target, err := os.Readlink(dir + entry.Name()); err == nil {
			open = append(open, target)
		}
	}
	slices.Sort(open)
	return open
}

// watchMemory returns a check that the peak of resident memory has since grown
// by less than limit. The check does nothing where there is no /proc.
func (g *gateway) watchMemory(limit int) (check func()) {
	g.r.Helper()
	if runtime.GOOS != "linux" {
		return func() {}
	}
	before := g.peakMemory()
	return func() {
		g.r.Helper()
		if grown := g.peakMemory() - before; grown >= limit {
			g.r.Fatalf("resident memory grew by %d MiB, want less than %d MiB", grown/mib, limit/mib)
		}
	}
}

func (g *gateway) peakMemory() int {
	g.r.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.cmd.Process.Pid))
	must(g.r, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var size int
	_, err = fmt.Sscan(rest, &size)
	must(g.r, err)
	return size * kib
}

// connect is the one place where tests open a connection to a gateway.
func (g *gateway) connect(t failer, addr string) *wire {
	t.Helper()
	conn, err := net.DialTimeout("tcp", addr, patience)
	must(t, err)
	g.r.own(conn)
	if g.r.transport == overTLS {
		conn = secured{tls.Client(conn, g.r.ca.clientTLS())}
	}
	return newWire(t, conn)
}

func (g *gateway) dial() *wire {
	g.r.Helper()
	return g.connect(g.r, g.addr)
}

// open sends bytes on a new connection.
func (g *gateway) open(parts ...string) *wire {
	g.r.Helper()
	c := g.dial()
	c.send(parts...)
	return c
}

// do sends bytes on a new connection and returns the final reply.
func (g *gateway) do(parts ...string) *message {
	g.r.Helper()
	c := g.open(parts...)
	defer c.close()
	return c.reply()
}

func (g *gateway) get(target string, fields ...string) *message {
	g.r.Helper()
	return g.do(request("GET "+target, fields...))
}

// awaitServing waits until a new client's "GET /" is answered with body.
func (g *gateway) awaitServing(body string) {
	g.r.Helper()
	g.r.eventually("a new client to be served", func() bool {
		attempt := spawn(func(t failer) {
			c := g.connect(t, g.addr)
			defer c.close()
			c.do(request("GET /")).expectOK(body)
		})
		<-attempt.done
		return attempt.err == nil
	})
}

func (g *gateway) url() string {
	if g.r.transport == overTLS {
		return "https://" + g.addr
	}
	return "http://" + g.addr
}

// httpClient follows no redirect, decodes no body and uses no proxy.
func (r *rig) httpClient() *http.Client {
	transport := &http.Transport{DisableCompression: true, ResponseHeaderTimeout: patience}
	if r.transport == overTLS {
		transport.TLSClientConfig = r.ca.clientTLS()
	}
	r.own(closerFunc(transport.CloseIdleConnections))
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
