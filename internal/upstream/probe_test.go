package upstream

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"tandem/internal/reactor"
)

func awaitHealth(t *testing.T, b *Backend, want ...string) {
	t.Helper()
	var got []string
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(ms) {
		got = nil
		for _, e := range b.Snapshot(reactor.Now()).Endpoints {
			got = append(got, e.Health)
		}
		if fmt.Sprint(got) == fmt.Sprint(want) {
			return
		}
	}
	t.Fatalf("health: %v, want %v", got, want)
}

func TestProbesTakeAnEndpointOutAndBringItBackAtTheirThresholds(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	arrived, statuses := make(chan *http.Request), make(chan int)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case arrived <- r:
		case <-r.Context().Done():
		}
		select {
		case status := <-statuses:
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	b := New(settings(t, `endpoints: "`+server.URL+`/base", host: app.test, health: {path: "/a%2Fb?c=d", interval: 10ms, timeout: 1m,
		statuses: [200, 401], failures: 3, passes: 2, headers: {X-Key: k}}`))
	defer b.Close()
	if r := <-arrived; r.RequestURI != "/a%2Fb?c=d" || r.Host != "app.test" || r.Header.Get("X-Key") != "k" {
		t.Errorf("the probe: %s %s %v", r.RequestURI, r.Host, r.Header)
	}
	for i, step := range []struct {
		status int
		health string
	}{
		{200, "up"}, {500, "up"}, {500, "up"}, {401, "up"}, {500, "up"}, {204, "up"}, {500, "unhealthy"},
		{200, "unhealthy"}, {500, "unhealthy"}, {200, "unhealthy"}, {200, "up"},
	} {
		statuses <- step.status
		<-arrived // the next probe, so the last one has been judged
		if got := b.Snapshot(reactor.Now()).Endpoints[0].Health; got != step.health {
			t.Fatalf("after probe %d: %s, want %s", i, got, step.health)
		}
	}
}

func TestProbesJudgeEveryKindOfEndpoint(t *testing.T) {
	var urls []string
	serve := func(handler http.HandlerFunc) *httptest.Server {
		s := httptest.NewServer(handler)
		t.Cleanup(s.Close)
		urls = append(urls, `"`+s.URL+`"`)
		return s
	}
	var probed [3]atomic.Int32
	serve(func(w http.ResponseWriter, _ *http.Request) { probed[0].Add(1); w.WriteHeader(http.StatusFound) })
	serve(func(w http.ResponseWriter, _ *http.Request) {
		probed[1].Add(1)
		for block := make([]byte, 4096); ; {
			if _, err := w.Write(block); err != nil {
				return
			}
		}
	})
	serve(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	socket := filepath.Join(t.TempDir(), "s")
	ln, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	unix := &httptest.Server{Listener: ln, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { probed[2].Add(1) })}}
	unix.Start()
	t.Cleanup(unix.Close)
	urls = append(urls, `"unix://`+socket+`"`, `"unix://`+socket+`.missing"`)

	b := New(settings(t, `endpoints: [`+strings.Join(urls, ",")+`], health: {interval: 10ms, timeout: 500ms}`))
	defer b.Close()
	awaitHealth(t, b, "up", "up", "unhealthy", "unhealthy", "up", "unhealthy")
	for i := range probed {
		if probed[i].Load() == 0 {
			t.Errorf("healthy endpoint %d was never probed", i)
		}
	}
}

func TestWithNoHealthyEndpointRequestsAreSentOrHeld(t *testing.T) {
	for keys, want := range map[string]State{"slowStart: none": Granted, "concurrency: {holdWhileDown: true}": Waiting} {
		var well atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if !well.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}))
		probePort := server.Listener.Addr().(*net.TCPAddr).Port
		b := New(settings(t, fmt.Sprintf(`%s, health: {interval: 10ms, port: %d}, %s`, one, probePort, keys)))
		awaitHealth(t, b, "unhealthy")
		var c Claim
		woken := make(signal, 1)
		state := c.Acquire(b, Demand{Waker: woken}, reactor.Now())
		if well.Store(true); state != want || woken.await(&c, state) != Granted {
			t.Errorf("%s: state %d, want %d and then a grant", keys, state, want)
		}
		b.Close()
		server.Close()
	}
}
