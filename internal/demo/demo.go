// Package demo is a set of small upstreams to try the gateway on, and the configuration that puts
// it in front of them. They are ordinary net/http servers on loopback.
package demo

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"
)

const (
	longestWait = time.Hour
	mostEvents  = 100_000
)

// Upstreams is the running demo services.
type Upstreams struct {
	servers []*http.Server
	urls    map[string]string
}

// Start runs each service on a free loopback port.
func Start() (*Upstreams, error) {
	u := &Upstreams{urls: map[string]string{}}
	for name, handler := range map[string]http.HandlerFunc{"fast": fast, "slow": slow, "flaky": flaky, "stream": stream} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, errors.Join(fmt.Errorf("start the %s upstream: %w", name, err), u.Close())
		}
		server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
		u.servers = append(u.servers, server)
		u.urls[name] = "http://" + listener.Addr().String()
		go server.Serve(listener) //nolint:errcheck // it ends with Close
	}
	return u, nil
}

// Close stops the services.
func (u *Upstreams) Close() (err error) {
	for _, server := range u.servers {
		err = errors.Join(err, server.Close())
	}
	return err
}

// Config returns the gateway's configuration for the services.
func (u *Upstreams) Config(listen string) []byte {
	return fmt.Appendf(nil, `listen: %q
routes:
  - {name: fast, path: /fast, backend: %q}
  - {name: slow, path: /slow, backend: %q, timeouts: {firstByte: 30s}}
  - {name: flaky, path: /flaky, backend: %q}
  - {name: stream, path: /stream, backend: %q}
  - {name: home, exact: /, respond: {body: "Tandem is running. Try /fast, /slow, /flaky and /stream.\n"}}
`, listen, u.urls["fast"], u.urls["slow"], u.urls["flaky"], u.urls["stream"])
}

// Tour returns what to try on a gateway at base.
func Tour(base string) string {
	return fmt.Sprintf(`
Try these in another terminal. Ctrl-C stops the demo.

  curl -i %[1]s/fast
      shows the request as the upstream got it
  curl -i '%[1]s/slow?for=3s'
      is held for 3 s without a thread; past 30 s the gateway answers 504
  curl -i %[1]s/flaky
      fails one time in three
  curl -N '%[1]s/stream?events=10&every=500ms'
      relays each event as it comes

`, base)
}

func fast(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	fmt.Fprintf(w, "%s %s %s\r\nHost: %s\r\n", r.Method, r.RequestURI, r.Proto, r.Host)
	_ = r.Header.Write(w) // fails only if the gateway has gone
}

func slow(w http.ResponseWriter, r *http.Request) {
	wait, ok := duration(w, r, "for", 2*time.Second)
	if ok && sleep(r, wait) {
		fmt.Fprintf(w, "answered after %v\n", wait)
	}
}

func flaky(w http.ResponseWriter, _ *http.Request) {
	if rand.IntN(3) == 0 {
		http.Error(w, "not this time", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "it worked this time")
}

func stream(w http.ResponseWriter, r *http.Request) {
	events := 10
	if text := r.URL.Query().Get("events"); text != "" {
		var err error
		if events, err = strconv.Atoi(text); err != nil || events < 0 || events > mostEvents {
			http.Error(w, fmt.Sprintf("events must be a number from 0 to %d", mostEvents), http.StatusBadRequest)
			return
		}
	}
	every, ok := duration(w, r, "every", 500*time.Millisecond)
	if !ok {
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for i := 1; i <= events; i++ {
		if http.NewResponseController(w).Flush() != nil || !sleep(r, every) {
			return
		}
		fmt.Fprintf(w, "data: event %d of %d\n\n", i, events)
	}
}

// duration reads a query parameter. It answers a bad one itself.
func duration(w http.ResponseWriter, r *http.Request, name string, usual time.Duration) (time.Duration, bool) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return usual, true
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > longestWait {
		http.Error(w, name+" must be a duration with a unit, such as 250ms or 3s, of at most 1h", http.StatusBadRequest)
		return 0, false
	}
	return d, true
}

// sleep reports false if the caller left first.
func sleep(r *http.Request, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-r.Context().Done():
		return false
	}
}
