package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

var adminLine = regexp.MustCompile(`gateway: admin on http://\S*:(\d+)\n`)

// administered is a gateway with an admin listener, whose file a test goes on editing.
type administered struct {
	*gateway
	dir, admin string
}

func (r *rig) adminConfig(format string, args ...any) string {
	config := fmt.Sprintf(format, args...)
	if !strings.Contains(config, "admin:") {
		config += "\nadmin: {address: \"127.0.0.1:0\"}"
	}
	if !strings.Contains(config, "listeners:") {
		config += "\nlisten: \"127.0.0.1:0\""
	}
	return config + fmt.Sprintf("\nengine: {model: %s, reactors: %d, upstreamReactors: %[2]d, handlers: 3, callbacks: 4}\n", r.model, r.reactors)
}

func (r *rig) administered(format string, args ...any) administered {
	r.Helper()
	dir := r.TempDir()
	g := r.launch("run", "--config", writeFile(r, dir, "gateway.yaml", r.adminConfig(format, args...)))
	contains(r, "standard error", g.stderr.String(), "gateway: admin on http://")
	return administered{g, dir, "127.0.0.1:" + adminLine.FindStringSubmatch(g.stderr.String())[1]}
}

func (a administered) write(format string, args ...any) {
	writeFile(a.r, a.dir, "gateway.yaml", a.r.adminConfig(format, args...))
}

// ask sends one request to the admin listener.
func (a administered) ask(methodAndTarget, body string, fields ...string) *message {
	a.r.Helper()
	c := a.connect(a.r, a.admin)
	defer c.close()
	return c.do(section(append([]string{methodAndTarget + " HTTP/1.1", "Host: " + a.admin, length(len(body))}, fields...)...), body)
}

// adminRead decodes an answer. The tests spell out the JSON's names, since those are a promise.
func adminRead[T any](a administered, target string) (answer T) {
	a.r.Helper()
	reply := a.ask("GET "+target, "")
	reply.expectStatus(200)
	reply.expectField("Content-Type", "application/json")
	must(a.r, json.Unmarshal([]byte(reply.body), &answer))
	return answer
}

// awaitAnswer waits until the answer to a GET has all the parts.
func (a administered) awaitAnswer(target string, parts ...string) (body string) {
	a.r.Helper()
	poll(func() bool {
		body = a.ask("GET "+target, "").body
		for _, part := range parts {
			if !strings.Contains(body, part) {
				return false
			}
		}
		return true
	})
	contains(a.r, target, body, parts...)
	return body
}

type adminStatus struct {
	PID    int
	Stages []struct {
		Name    string
		Threads int
	}
}

func TestStatusShowsTheStagesOfTheModel(t *testing.T) {
	eachModel(t, func(r *rig) {
		a := r.administered("routes: [{respond: {}}]")
		status := adminRead[adminStatus](a, "/api/status")
		equal(r, "process", status.PID, a.cmd.Process.Pid)
		equal(r, "stages", fmt.Sprint(status.Stages), map[string]string{
			"extended": "[{acceptor 1} {reactors 2} {handlers 3} {upstream_reactors 2} {callbacks 4}]",
			"fused":    "[{acceptor 1} {reactors 2} {handlers 0} {upstream_reactors 0} {callbacks 0}]",
		}[r.model])
		contains(r, "gateway status", command(r.T, "", 0, "status", "--admin", a.admin), "ready, up", a.addr+" (default)", "routes: 1", "reactors ")
		contains(r, "gateway status --json", command(r.T, "", 0, "status", "--json", "--admin", "http://"+a.admin+"/"), `"ready":true`)
		contains(r, "the dashboard", a.ask("GET /", "").body, "<html")
		contains(r, "a profile", a.ask("GET /debug/pprof/goroutine?debug=1", "").body, "tandem/internal/reactor")
	})
}

func TestCommandsSayWhenNoAdminListenerAnswers(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start("routes: [{respond: {json: {}}}]")
		for address, want := range map[string]string{
			g.addr: "is not a gateway's admin listener", r.refusingURL(): "no answer from", "9901": "is not an address",
		} {
			for _, name := range []string{"status", "reload"} {
				contains(r, "gateway "+name, command(r.T, "", 1, name, "--admin", address), want, "--admin")
			}
		}
	})
}

func TestRequestsInFlightAreListedOldestFirst(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		a := r.administered("accessLog: {redactQuery: [key]}\nroutes: [{name: slow, backend: %q}]", up.url)
		waiting := a.open(request("GET /first?key=hush&b=<c>", "X-Request-Id: one"))
		held := up.next()
		reading := a.open(request("GET /"+strings.Repeat("x", 5000), "X-Request-Id: two"))
		source := up.next()
		source.send(response("200 OK", chunked))
		stream := reading.finalHead()

		a.awaitAnswer("/api/status", `"total":2`, `"upstream":1`, `"writing":1`, `"queued":0`)
		type requests struct {
			Total    int
			Requests []struct {
				ID, Route, Method, Target, Phase string
				AgeSeconds                       float64
			}
		}
		list := adminRead[requests](a, "/api/requests").Requests
		equal(r, "requests listed", len(list), 2)
		first, second := list[0], list[1]
		equal(r, "the oldest", fmt.Sprintln(first.ID, first.Route, first.Method, first.Target, first.Phase), "one slow GET /first?key=REDACTED&b=<c> upstream\n")
		equal(r, "the other", fmt.Sprintln(second.ID, len(second.Target), second.Phase), "two 1024 writing\n")
		equal(r, "the ages fall", first.AgeSeconds > second.AgeSeconds && second.AgeSeconds > 0, true)
		short := adminRead[requests](a, "/api/requests?limit=1")
		equal(r, "listed and total", [2]int{len(short.Requests), short.Total}, [2]int{1, 2})

		held.answer(ok("done"))
		waiting.reply().expectOK("done")
		source.answer(lastChunk)
		stream.finish()
		a.awaitAnswer("/api/requests", `"total":0`, `"requests":[]`)
	})
}

func TestRoutesHaveOneNameInTheLogTheListAndTheCounts(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.env = []string{"WORD=hush"}
		a := r.administered(`
defaults: {respond: {}}
routes:
  - {name: named, path: /a, hosts: "*", methods: GET}
  - {exact: [/b, /b2]}
  - {template: "/c/{id}"}
  - {regex: ^/d$}
  - {path: "/e/${WORD}"}
  - {}`)
		for i, target := range []string{"/a", "/b2", "/c/1", "/d", "/e/hush", "/f"} {
			name := strconv.Quote(a.logged(a.get(target).id()).Route)
			a.awaitAnswer(fmt.Sprintf("/api/routes?offset=%d&limit=1", i), `"total":6`, `[{"name":`+name, fmt.Sprintf(`gateway.yaml:%d"`, 4+i))
			a.awaitAnswer("/api/traffic", `{"route":`+name+`,"requests":1,"statuses":{"2xx":1},"reasons":{"complete":1}`)
		}
		a.awaitAnswer("/api/routes", `"match":["exact /b","exact /b2"]`, `"match":["path /e/REDACTED"]`, `"hosts":["*"],"methods":["GET"]`)
		a.awaitAnswer("/api/routes?offset=7", `"routes":[]`)
	})
}

func TestTheAdminListenerHidesTokensAndFilledInValues(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.env = []string{"WORD=hush"}
		up := r.upstream().serve(echo)
		a := r.administered(`
admin: {address: "127.0.0.1:0", token: hush-token}
routes:
  - {name: hook, backend: "%s/hooks/${WORD}"}
  - {path: /x, backend: "%[1]s", requestHeaders: {set: {X-Tier: "a ${WORD}"}}}`, up.url)
		a.logged(a.get("/").id())
		for route, want := range map[string]string{
			"GET /api/config": `"X-Tier": "a REDACTED"`, "GET /api/routes": "/REDACTED-", "GET /api/backends": "/REDACTED-",
			"GET /metrics": "/REDACTED-", "GET /api/status": "gateway.yaml", "POST /api/explain": "X-Tier: a REDACTED",
		} {
			body := a.ask(route, `{"url": "/x"}`, "Authorization: Bearer hush-token").body
			contains(r, route, body, want)
			if strings.Contains(body, "hush") {
				r.Errorf("%s reveals a secret:\n%.3000s", route, body)
			}
		}
	})
}

func TestReloadAppliesANewTokenAndExplainFollows(t *testing.T) {
	eachModel(t, func(r *rig) {
		const config, bearer = "admin: {address: %q, token: %q}\nroutes: [%s]", "Authorization: Bearer sesame"
		a := r.administered(config, "127.0.0.1:0", "", "{name: old, respond: {}}")
		contains(r, "explain", a.ask("POST /api/explain", `{"url": "/x"}`).body, "Route old at ")
		contains(r, "explain", a.ask("POST /api/explain", `{"url": "/", "client": "me"}`).body, "422", "not an IP address")

		a.write(config, "127.0.0.1:0", "sesame", "{name: new, respnd: {}}")
		contains(r, "a bad file", command(r.T, "", 1, "reload", "--admin", a.admin), "gateway.yaml:2:", `did you mean "respond"?`)
		contains(r, "status", command(r.T, "", 0, "status", "--admin", a.admin), "0 applied, 1 refused", "respnd")
		a.write(config, "localhost:0", "", "{respond: {}}")
		contains(r, "a new address", a.ask("POST /api/reload", "").body, "422", "admin.address has changed")

		a.write(config, "127.0.0.1:0", "sesame", "{name: new, respond: {}}, {respond: {}}")
		contains(r, "a good file", command(r.T, "", 0, "reload", "--admin", a.admin), "warning", "reloaded")
		a.ask("POST /api/explain", `{"url": "/x"}`).expectStatus(401)
		a.ask("GET /readyz", "").expectStatus(200)
		contains(r, "explain", a.ask("POST /api/explain", `{"url": "/x"}`, bearer).body, "Route new at ")
		contains(r, "no token", command(r.T, "", 1, "status", "--admin", a.admin), "TANDEM_ADMIN_TOKEN")
		contains(r, "the token", command(r.T, "", 0, "status", "--admin", a.admin, "--token", "sesame"), "1 applied, 2 refused")
	})
}

// drain posts to /drain or /undrain for the endpoint of backend b that up is.
func (a administered) drain(action string, up *upstream) *message {
	a.r.Helper()
	return a.ask("POST /api/endpoints/"+action, fmt.Sprintf(`{"backend": "b", "endpoint": %q}`, strings.TrimPrefix(up.url, "http://")))
}

func TestADrainedEndpointFinishesItsRequestsAndGetsNoMore(t *testing.T) {
	eachModel(t, func(r *rig) {
		const config = "backends: {b: {endpoints: [%q, %q], pool: {maxIdle: %d}}}\nroutes: [{backend: b, retry: {attempts: 2}}]"
		one, two := r.upstream(), r.upstream().serve(func(c *call) { c.send(response("503 Service Unavailable", length(0))) })
		a := r.administered(config, one.url, two.url, 10)
		a.drain("drain", two).expectStatus(204)
		waiting := a.open(request("GET /"))
		held := one.next()
		a.drain("drain", one).expectStatus(409)
		a.drain("undrain", two).expectStatus(204)
		a.drain("drain", one).expectStatus(204)
		a.awaitAnswer("/api/backends", `"state":"drained","active":1`)
		a.awaitSeries(`backend_endpoints{backend="b",state="drained"} 1`, `backend_endpoints{backend="b",state="healthy"} 1`)

		a.write(config, one.url, two.url, 20)
		a.ask("POST /api/reload", "").expectStatus(200)
		for range 4 { // not even a retry goes there
			equal(r, "endpoint", "http://"+a.logged(a.get("/").id()).Endpoint, two.url)
		}
		held.answer(ok("finished"))
		waiting.reply().expectOK("finished")
		a.awaitAnswer("/api/backends", `"state":"drained","active":0`)

		a.drain("drain", r.upstream()).expectStatus(404)
		contains(r, "an unknown backend", a.ask("POST /api/endpoints/drain", `{"backend": "c"}`).body, "404", "/api/backends")
	})
}

func TestRequestsWaitForADrainedBackendThatHoldsThem(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream().serve(says("back"))
		a := r.administered("backends: {b: {endpoints: %q, concurrency: {holdWhileDown: true}}}\nroutes: [{backend: b}]", up.url)
		a.drain("drain", up).expectStatus(204)
		waiting := a.open(request("GET /"))
		a.awaitSeries(`backend_queued_requests{backend="b"} 1`)
		a.drain("undrain", up).expectStatus(204)
		waiting.reply().expectOK("back")
	})
}

func TestOffLoopbackWithNoTokenOnlyProbesAndMetricsAreServed(t *testing.T) {
	eachModel(t, func(r *rig) {
		a := r.administered("admin: {address: \"0.0.0.0:0\"}\nroutes: [{respond: {}}]")
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			a.ask("GET "+path, "").expectStatus(200)
		}
		contains(r, "gateway reload", command(r.T, "", 1, "reload", "--admin", a.admin), "set admin.token")
	})
}

func TestAPageOnAnotherOriginCannotReload(t *testing.T) {
	eachModel(t, func(r *rig) {
		a := r.administered("routes: [{respond: {}}]")
		a.ask("POST /api/reload", "", "Origin: http://other.example").expectStatus(403)
		a.connect(r, a.admin).do(section("POST /api/reload HTTP/1.1", "Host: other.example", "Origin: http://other.example")).expectStatus(403)
		a.ask("GET /api/reload", "").expectStatus(405)
		a.awaitAnswer("/api/status", `"applied":0`)
		a.ask("POST /api/reload", "", "Origin: http://"+a.admin).expectStatus(200)
	})
}

func TestATakenAdminAddressStopsTheStart(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	config := fmt.Sprintf("listen: \"127.0.0.1:0\"\nadmin: {address: %q}\nroutes: [{respond: {}}]", taken.Addr())
	said := withConfig(t, config, 1, "run")
	contains(t, "output", said, "admin.address", "already in use")
	equal(t, "it listened for clients", strings.Contains(said, "listening on"), false)
}

func TestReadinessFailsWhileTheAdminListenerAnswersThroughADrain(t *testing.T) {
	eachModel(t, func(r *rig) {
		up := r.upstream()
		a := r.administered("routes: [{backend: %q}]", up.url)
		a.ask("GET /readyz", "").expectOK("ready\n")
		waiting := a.open(request("GET /"))
		held := up.next()
		a.signal(syscall.SIGTERM)
		a.awaitStderr("gateway: draining")
		a.ask("GET /readyz", "").expectStatus(503)
		a.ask("GET /healthz", "").expectOK("ok\n")
		a.awaitAnswer("/metrics", "tandem_ready 0", `tandem_requests_in_flight{phase="upstream"} 1`)
		a.ask("POST /api/reload", "").expectStatus(422)
		held.answer(ok("done"))
		waiting.reply().expectOK("done")
		waiting.close()
		a.awaitExit()
	})
}

func TestAfterAnUpgradeOnlyTheNewProcessAnswersProbes(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.needLinux("it follows processes through /proc")
		up := r.upstream()
		a := r.administered("routes: [{backend: %q}]", up.url)
		waiting := a.open(request("GET /"))
		held := up.next()
		kept := a.connect(r, a.admin)
		kept.do(section("GET /readyz HTTP/1.1", "Host: localhost")).expectStatus(200)

		successor := a.upgrade(a.cmd.Process.Pid)
		kept.expectClosed()
		for range 20 {
			a.ask("GET /readyz", "").expectStatus(200)
			equal(r, "process", adminRead[adminStatus](a, "/api/status").PID, successor)
		}
		held.answer(ok("done"))
		waiting.reply().expectOK("done")
		waiting.close()
		must(r, syscall.Kill(successor, syscall.SIGTERM))
		a.awaitExit()
	})
}
