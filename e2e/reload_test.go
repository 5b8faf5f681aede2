package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// site is a gateway whose configuration file a test goes on editing.
type site struct {
	*gateway
	dir string
}

func (r *rig) siteConfig(format string, args ...any) string {
	config := fmt.Sprintf(format, args...)
	if !strings.Contains(config, "listeners:") {
		config += "\nlisten: \"127.0.0.1:0\""
	}
	if !strings.Contains(config, "engine:") {
		config += fmt.Sprintf("\nengine: {model: %s, reactors: %d, upstreamReactors: %[2]d}", r.model, r.reactors)
	}
	return config + "\nadmin: none\n"
}

func (r *rig) site(format string, args ...any) site {
	r.Helper()
	dir := r.TempDir()
	return site{r.launch("run", "--config", writeFile(r, dir, "gateway.yaml", r.siteConfig(format, args...))), dir}
}

func (s site) write(format string, args ...any) {
	writeFile(s.r, s.dir, "gateway.yaml", s.r.siteConfig(format, args...))
}

// awaitNew does something, and waits for standard error to say one of the outcomes afterwards. It
// returns all that was said.
func (g *gateway) awaitNew(do func(), outcomes ...string) (said string) {
	g.r.Helper()
	before := len(g.stderr.String())
	do()
	g.r.eventually(fmt.Sprintf("standard error to say one of %q", outcomes), func() bool {
		said = g.stderr.String()[before:]
		for _, outcome := range outcomes {
			if strings.Contains(said, outcome) {
				return true
			}
		}
		return false
	})
	return said
}

func (s site) tryReload(format string, args ...any) string {
	s.r.Helper()
	s.write(format, args...)
	return s.awaitNew(func() { s.signal(syscall.SIGHUP) }, "gateway: reloaded", "reload refused")
}

func (s site) reload(format string, args ...any) string {
	s.r.Helper()
	said := s.tryReload(format, args...)
	contains(s.r, "standard error", said, "gateway: reloaded")
	return said
}

func TestAReloadKeepsStreamsTunnelsAndPools(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.reactors = 1
		up := r.upstream()
		s := r.site("backends: {b: {endpoints: %q}}\nroutes: [{backend: b, responseHeaders: {set: {Rules: old}}}]", up.url)

		tunnel := s.open(request("GET /", "Connection: Upgrade", "Upgrade: websocket"))
		far := up.next()
		far.send(response("101 Switching Protocols", "Connection: Upgrade", "Upgrade: websocket"))
		tunnel.finalHead().expectStatus(101)
		waiting := s.open(request("GET /"))
		held := up.next()
		c := s.dial()
		pooled := warm(c, up).connection

		s.reload("backends: {b: {endpoints: %q, host: changed}}\nroutes: [{backend: b}, {exact: /new, respond: {body: new}}]", up.url)

		c.do(request("GET /new")).expectOK("new")
		c.send(request("GET /"))
		u := up.next()
		equal(r, "upstream connection", u.connection, pooled)
		u.expectField("Host", "changed")
		u.answer(ok(""))
		c.reply().expectField("Rules")
		tunnel.send("ping")
		far.expectRaw("ping")
		held.answer(ok(""))
		waiting.reply().expectField("Rules", "old")
	})
}

func TestAReloadMovesABackendAndClosesWhatItLeft(t *testing.T) {
	eachModel(t, func(r *rig) {
		old, next := r.upstream().serve(says("old")), r.upstream().serve(says("next"))
		const config = "backends: {b: {endpoints: %q}}\nroutes: [{backend: b}]"
		s := r.site(config, old.url)
		s.get("/").expectOK("old")
		s.reload(config, next.url)
		s.get("/").expectOK("next")
		r.eventually("the old endpoint's connection to close", func() bool { return old.open.Load() == 0 })
		s.reload("routes: [{respond: {}}]")
		r.eventually("the removed backend's connection to close", func() bool { return next.open.Load() == 0 })
	})
}

func TestARefusedReloadChangesNothingAndSaysWhy(t *testing.T) {
	eachModel(t, func(r *rig) {
		const listener, routes = "listeners: {a: {address: '127.0.0.1:0'}", "}\nroutes: [{respond: {body: new}}]"
		s := r.site(listener + "}\nroutes: [{respond: {body: old}}]")
		for config, why := range map[string]string{
			listener + routes + "\nrouts: []":                                                              `gateway.yaml:3:1: `,
			listener + "}\nroutes: [{respond: {body: '{a.b}'}}]":                                           "gateway.yaml:2:",
			listener + routes + "\nengine: {queue: 7, handlers: 3}":                                        "takes a restart",
			listener + ", b: {address: '127.0.0.1:0'}, c: {address: '" + r.upstream().addr + "'}" + routes: "listener c: ",
		} {
			contains(r, "standard error", s.tryReload("%s", config), "nothing has changed", why)
			s.get("/").expectOK("old")
		}
		must(r, os.Remove(filepath.Join(s.dir, "gateway.yaml")))
		s.awaitNew(func() { s.signal(syscall.SIGHUP) }, "cannot read the file")
		s.get("/").expectOK("old")
	})
}

func TestListenersComeAndGo(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		const config = "listeners: {%s: {address: '127.0.0.1:0'}}\nroutes: [{backend: %q}]"
		s := r.site(config, "old", up.url)
		waiting := s.open(request("GET /"))
		held := up.next()

		added := listeningLine.FindStringSubmatch(s.reload(config, "new", up.url))
		equal(r, "the new listener", added[2], "new")
		c := s.connect(r, added[1])
		warm(c, up)
		held.answer(ok("late"))
		reply := waiting.reply()
		reply.expectOK("late")
		reply.expectField("Connection", "close")
		// That the old socket is closed shows in the count of descriptors, at the end.
	})
}

func TestWatchSeesEveryWayOfSaving(t *testing.T) {
	eachModel(t, func(r *rig) {
		// The layout of a Kubernetes ConfigMap: the file is a link through a link to a folder.
		dir := r.TempDir()
		at := func(name string) string { return filepath.Join(dir, name) }
		config := func(body string) string {
			return r.siteConfig("include: [%q]\nroutes: [{respond: {body: %q}}]", at("conf.d/*.yaml"), body)
		}
		writeFile(r, dir, "v1/gateway.yaml", config("first"))
		must(r, os.Symlink("v1", at("..data")))
		must(r, os.Symlink("..data/gateway.yaml", at("gateway.yaml")))
		g := r.launch("run", "--watch", "--config", at("gateway.yaml"))

		writeFile(r, dir, "v2/gateway.yaml", config("swapped"))
		must(r, os.Symlink("v2", at("..tmp")))
		must(r, os.Rename(at("..tmp"), at("..data")))
		g.awaitServing("swapped")

		must(r, os.Rename(writeFile(r, dir, "new", config("renamed")), at("gateway.yaml")))
		g.awaitServing("renamed")

		g.awaitNew(func() { writeFile(r, dir, "gateway.yaml", config("${file:"+at("secret")+"}")) }, "reload refused")
		writeFile(r, dir, "secret", "from a file")
		g.awaitServing("from a file")

		writeFile(r, dir, "conf.d/a.yaml", "routes: [{exact: /, respond: {body: included}}]")
		g.awaitServing("included")
	})
}

// hammer keeps clients busy, some on kept connections and some on new ones, until the function
// that it returns is called. Any failed request fails the test.
func (g *gateway) hammer() (stop func()) {
	var stopped atomic.Bool
	var served atomic.Int64
	var clients []*task
	for i := range 4 {
		clients = append(clients, spawn(func(t failer) {
			for !stopped.Load() {
				conn, err := net.DialTimeout("tcp", g.addr, patience)
				must(t, err)
				c := newWire(t, conn)
				for kept := true; kept; time.Sleep(time.Millisecond) {
					body := fmt.Sprint("request ", served.Add(1))
					reply := c.do(post("/", body))
					reply.expectStatus(200)
					equal(t, "the echoed body", reply.seen().body, body)
					kept = i > 0 && reply.fields.get("Connection") != "close" && !stopped.Load()
				}
				c.close()
			}
		}))
	}
	g.r.own(closerFunc(func() { stopped.Store(true) }))
	return func() {
		g.r.Helper()
		before := served.Load()
		poll(func() bool { return served.Load() > before+20 })
		stopped.Store(true)
		g.r.wait(clients...)
	}
}

func TestAHundredReloadsUnderLoadLoseAndLeakNothing(t *testing.T) {
	eachModel(t, func(r *rig) {
		ups := []*upstream{r.upstream().serve(echo), r.upstream().serve(echo), r.upstream().serve(echo)}
		var padding strings.Builder // about a megabyte of table, so that keeping old ones would show
		for i := range 300 {
			fmt.Fprintf(&padding, "  - {regex: '^/r%d/[a-z]{20}$', respond: {}}\n", i)
		}
		const config = "accessLog: none\nbackends: {b%d: {endpoints: [%q, %q], health: {path: /}}}\nroutes:\n%s  - {backend: b%[1]d}"
		s := r.site(config, 0, ups[0].url, ups[1].url, &padding)
		stop := s.hammer()
		var check func()
		for i := range 100 {
			if i == 30 {
				check = s.watchMemory(40 * mib)
			}
			s.reload(config, i/2, ups[i%3].url, ups[(i+1)%3].url, &padding)
		}
		stop()
		check()
	})
}
