package baseline

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const patience = 30 * time.Second

func eachModel(t *testing.T, test func(t *testing.T, model string)) {
	for _, model := range Models() {
		t.Run(model, func(t *testing.T) { test(t, model) })
	}
}

func startProxy(t *testing.T, model string, threads int, handler http.HandlerFunc) Proxy {
	t.Helper()
	upstream := httptest.NewServer(handler)
	t.Cleanup(upstream.Close)
	proxy, err := Start(Config{Model: model, Listen: "127.0.0.1:0", Upstream: upstream.Listener.Addr().String(), Threads: threads})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	return proxy
}

type client struct {
	net.Conn
	replies *bufio.Reader
}

func send(t *testing.T, proxy Proxy, wire string) client {
	t.Helper()
	conn, err := net.Dial("tcp", proxy.Address())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(conn, wire); err != nil {
		t.Fatal(err)
	}
	return client{conn, bufio.NewReader(conn)}
}

// next returns the status and body of the next reply.
func (c client) next(t *testing.T, method string) string {
	t.Helper()
	response, err := http.ReadResponse(c.replies, &http.Request{Method: method})
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func describe(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/abort" {
		panic(http.ErrAbortHandler)
	}
	body, _ := io.ReadAll(r.Body) // a short body shows in the reply
	fmt.Fprintf(w, "%s %s [%s] %s", r.Method, r.RequestURI, r.Header.Get("X-Note"), body)
}

func TestEachModelIsAWorkingProxy(t *testing.T) {
	large := strings.Repeat("0123456789abcdef", 1<<19)
	const get = "GET /next HTTP/1.1\r\nHost: a\r\n\r\n"
	cases := []struct {
		name, wire string
		want       []string
		closes     bool
	}{
		{name: "target and fields", wire: "GET /a%2Fb?c=d HTTP/1.1\r\nHost: a\r\nX-Note: n\r\n\r\n", want: []string{"200 GET /a%2Fb?c=d [n] "}},
		{name: "field named in Connection", wire: "GET / HTTP/1.1\r\nHost: a\r\nConnection: X-Note\r\nX-Note: n\r\n\r\n", want: []string{"200 GET / [] "}},
		{
			name: "sized body, then a pipelined request", wire: "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi" + get,
			want: []string{"200 POST / [] hi", "200 GET /next [] "},
		},
		{
			name: "chunked body", wire: "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\n\r\n" + get,
			want: []string{"200 POST / [] hi", "200 GET /next [] "},
		},
		{
			name: "bodies larger than the sockets' buffers",
			wire: fmt.Sprintf("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s%s", len(large), large, get),
			want: []string{"200 PUT / [] " + large, "200 GET /next [] "},
		},
		{name: "HEAD", wire: "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n" + get, want: []string{"200 ", "200 GET /next [] "}},
		{name: "HTTP/1.0", wire: "GET / HTTP/1.0\r\n\r\n", want: []string{"200 GET / [] "}, closes: true},
		{name: "Connection: close", wire: "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n", want: []string{"200 GET / [] "}, closes: true},
		{name: "malformed", wire: "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: x\r\n\r\n", want: []string{"400 the head is malformed\n"}, closes: true},
		{name: "broken upstream", wire: "POST /abort HTTP/1.1\r\nHost: a\r\n\r\n", want: []string{"502 the upstream failed\n"}, closes: true},
	}
	eachModel(t, func(t *testing.T, model string) {
		proxy := startProxy(t, model, 4, describe)
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				conn := send(t, proxy, c.wire)
				method, _, _ := strings.Cut(c.wire, " ")
				for _, want := range c.want {
					if got := conn.next(t, method); got != want {
						t.Errorf("got %.60q, want %.60q", got, want)
					}
					method = http.MethodGet
				}
				if c.closes {
					if _, err := conn.replies.ReadByte(); err != io.EOF {
						t.Errorf("after the reply: %v, want the connection closed", err)
					}
				}
			})
		}
	})
}

func TestNoMoreRequestsReachTheUpstreamThanThereAreThreads(t *testing.T) {
	const threads, clients = 3, 12
	eachModel(t, func(t *testing.T, model string) {
		var inside atomic.Int32
		arrived, proceed := make(chan int32, clients), make(chan struct{})
		proxy := startProxy(t, model, threads, func(http.ResponseWriter, *http.Request) {
			arrived <- inside.Add(1)
			<-proceed
			inside.Add(-1)
		})
		defer close(proceed)
		var conns []client
		for range clients {
			conns = append(conns, send(t, proxy, "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"))
		}
		for i := range clients {
			if i >= threads {
				proceed <- struct{}{}
			}
			select {
			case n := <-arrived:
				if n > threads {
					t.Fatalf("%d requests at once with %d threads", n, threads)
				}
			case <-time.After(patience):
				t.Fatalf("request %d never arrived, though a thread is free", i+1)
			}
		}
		for range threads {
			proceed <- struct{}{}
		}
		for _, conn := range conns {
			if got := conn.next(t, http.MethodGet); got != "200 " {
				t.Errorf("got %q", got)
			}
		}
	})
}

func TestOnlyTheClassicModelSpendsAThreadOnAnIdleConnection(t *testing.T) {
	const get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	eachModel(t, func(t *testing.T, model string) {
		var seen atomic.Int32
		proxy := startProxy(t, model, 1, func(http.ResponseWriter, *http.Request) { seen.Add(1) })
		idle := send(t, proxy, get)
		idle.next(t, http.MethodGet)
		second := send(t, proxy, get)
		if model == Classic {
			if _, err := io.WriteString(idle, get); err != nil {
				t.Fatal(err)
			}
			idle.next(t, http.MethodGet)
			if seen.Load() != 2 {
				t.Errorf("the upstream saw %d requests, want only the first connection's 2", seen.Load())
			}
			_ = idle.Close()
		}
		second.next(t, http.MethodGet)
	})
}

func TestARequestMayArriveAByteAtATime(t *testing.T) {
	const wire = "\r\nPOST /p HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
	var r request
	var unread []byte
	for i := range len(wire) {
		if r.ready() {
			t.Fatalf("ready after %d bytes, with refusal %v", i, r.refusal)
		}
		unread = append(unread, wire[i])
		unread = unread[r.consume(unread):]
	}
	if !r.ready() || r.refusal != nil || string(r.message.Body()) != "hi" {
		t.Errorf("ready %t, refusal %v, message %q", r.ready(), r.refusal, r.message)
	}
}

func TestOversizeRequestsAreRefused(t *testing.T) {
	for wire, want := range map[string]int{
		"GET / HTTP/1.1\r\nX: " + strings.Repeat("x", maxHeadBytes):                                           http.StatusRequestHeaderFieldsTooLarge,
		"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999\r\n\r\n" + strings.Repeat("x", maxBodyBytes+1): http.StatusRequestEntityTooLarge,
	} {
		var r request
		if r.consume([]byte(wire)); r.refusal == nil || r.refusal.Status != want {
			t.Errorf("%.20q: refusal %v, want status %d", wire, r.refusal, want)
		}
	}
}
