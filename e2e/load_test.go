package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// heldRequests are requests that have reached an upstream and wait there.
type heldRequests struct {
	clients []*wire
	calls   []*call
}

func hold(g *gateway, up *upstream, n int) heldRequests {
	g.r.Helper()
	var held heldRequests
	for i := range n {
		held.clients = append(held.clients, g.open(request(fmt.Sprint("GET /held/", i))))
	}
	for range n {
		held.calls = append(held.calls, up.next())
	}
	return held
}

// answerAll checks that each client gets the reply to its own request.
func (h heldRequests) answerAll() {
	for _, u := range h.calls {
		u.answer(ok(u.target()))
	}
	for i, c := range h.clients {
		c.reply().expectOK(fmt.Sprint("/held/", i))
	}
}

func TestHundredsOfHeldRequestsDelayNobodyAndAllSucceed(t *testing.T) {
	eachModel(t, func(r *rig) {
		slow := r.upstream()
		g := r.start("routes: [{path: /held, backend: %q}, {path: /, backend: %q}]", slow.url, r.upstream().serve(says("quick")).url)
		held := hold(g, slow, 500)
		g.get("/").expectOK("quick")
		held.answerAll()
	})
}

func TestHeldRequestsTakeNoGoroutines(t *testing.T) {
	goroutineLine := regexp.MustCompile(`(?m)^goroutine \d+ `)
	eachModel(t, func(r *rig) {
		up := r.upstream()
		goroutinesWith := func(held int) int {
			g := r.proxy(up.url)
			hold(g, up, held)
			g.wantExit = 2 // the runtime lists every goroutine and exits
			g.signal(syscall.SIGQUIT)
			g.awaitExit()
			return len(goroutineLine.FindAllString(g.stderr.String(), -1))
		}
		if few, many := goroutinesWith(1), goroutinesWith(300); few == 0 || many > few+100 {
			r.Fatalf("%d goroutines with one request held, %d with 300", few, many)
		}
	})
}

func TestRunningOutOfDescriptorsLeavesTheProcessServing(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.needLinux("it watches /proc")
		r.descriptorLimit = 128
		slow := r.upstream()
		g := r.start("routes: [{path: /held, backend: %q}, {path: /, backend: %q}]", slow.url, r.upstream().serve(says("fine")).url)
		contains(r, "standard error", g.stderr.String(), "(descriptor limit 128)")
		earlier := hold(g, slow, 5)

		// Each of these wants two descriptors, and keeps what it gets.
		var crowd []*wire
		refused := make(chan struct{}, 2*r.descriptorLimit)
		for range cap(refused) {
			c := g.dial()
			crowd = append(crowd, c)
			c.async(func(c *wire) {
				defer func() { refused <- struct{}{} }()
				c.do(request("GET /held"))
			})
		}
		r.eventually("the descriptors to run out", func() bool { return len(refused) > 0 || len(g.descriptors()) == r.descriptorLimit })
		earlier.answerAll()

		slow.serve(says("late"))
		for _, c := range crowd {
			c.reset()
		}
		g.awaitServing("fine")
	})
}

func TestAnnouncedRoomForHeldRequestsIsReal(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.descriptorLimit = 256
		up := r.upstream()
		g := r.proxy(up.url)
		_, ready, _ := strings.Cut(g.stderr.String(), "gateway: ready: ")
		var room int
		_, err := fmt.Sscanf(ready, "model "+r.model+", room for %d held requests (descriptor limit 256)\n", &room)
		if err != nil || room < 256/4 {
			r.Fatalf("the ready line is %q: %v", ready, err)
		}
		hold(g, up, room).answerAll()
	})
}

func TestEndlessPipeliningIsSlowedAndOthersAreServed(t *testing.T) {
	eachModel(t, func(r *rig) {
		page := strings.Repeat("p", 8*kib)
		g := r.start(`
accessLog: none
routes:
  - {path: /own, respond: {status: 200, body: %s}}
  - {path: /proxied, backend: %q}
  - {path: /silent, backend: %q}
`, page, r.upstream().serve(says(page)).url, r.upstream().url)
		defer g.watchMemory(flatMemory)()
		for _, target := range []string{"/own", "/proxied", "/silent"} {
			r.run(target, func() {
				batch := strings.Repeat(request("GET "+target, "X-Pad: "+page[:kib]), 16)
				c := g.dial()
				defer c.reset()
				startFlood(c, func(int) string { return batch }).expectSlowed(r)
				for range r.reactors {
					g.get("/proxied").expectOK(page)
				}
				if target != "/silent" {
					for range 1000 {
						c.reply().expectOK(page)
					}
				}
			})
		}
	})
}

func TestBusyPipelineDoesNotStarveItsReactor(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.reactors = 1
		g := r.start("accessLog: none\nroutes: [{path: /, respond: {status: 200, body: pong}}]")
		batch := strings.Repeat(request("GET /"), 1000)
		busy := g.dial()
		defer busy.reset()
		startFlood(busy, func(int) string { return batch })
		busy.reply().expectOK("pong")
		busy.async(func(c *wire) {
			for {
				_, err := c.in.Discard(mib)
				must(c.t, err)
			}
		})
		for range 5 {
			g.get("/").expectOK("pong")
		}
	})
}

func TestPastItsRoomTheGatewayRefusesClientsAndStillAnswersItsOperator(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.descriptorLimit = 256
		up := r.upstream()
		config := strings.Replace(r.siteConfig("routes: [{backend: %q}]", up.url), "admin: none", "admin: {address: '127.0.0.1:0'}", 1)
		g := r.launch("run", "--config", writeFile(r, r.TempDir(), "gateway.yaml", config))
		var room int
		var admin string
		_, err := fmt.Sscan(strings.Split(g.stderr.String(), "room for")[1], &room)
		must(r, err)
		_, err = fmt.Sscan(strings.Split(g.stderr.String(), "admin on http://")[1], &admin)
		must(r, err)
		held := hold(g, up, room)
		for range 40 {
			g.open(request("GET /")).reply().expectStatus(503)
		}
		g.connect(r, admin).do(request("GET /healthz")).expectStatus(200)
		said := g.awaitNew(func() { g.signal(syscall.SIGHUP) }, "gateway: reloaded", "reload refused")
		contains(r, "standard error", said, "gateway: reloaded")
		held.answerAll()
	})
}
