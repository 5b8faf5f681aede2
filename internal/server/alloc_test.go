//go:build !race

// Under the race detector sync.Pool drops items on purpose.

package server

import (
	"bytes"
	"net"
	"runtime"
	"strings"
	"testing"
)

// keepAliveLoop returns a function that makes one request through a gateway. Neither it nor the
// upstream allocates.
func keepAliveLoop(t testing.TB, model string) func() {
	body := []byte(strings.Repeat("x", 1023) + "$")
	answer := append([]byte("HTTP/1.1 200 OK\r\nServer: s\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Type: text/plain\r\n"+
		"Connection: keep-alive\r\nContent-Length: 1024\r\n\r\n"), body...)
	g := serve(t, "model: "+model, rawUpstream(t, func(conn net.Conn) {
		for in := make([]byte, 4096); ; {
			if _, err := conn.Read(in); err != nil {
				return
			}
			_, _ = conn.Write(answer)
		}
	}), nil)
	conn := g.send(t, "/")
	request, in := []byte("GET /a/b?c=d HTTP/1.1\r\nHost: a\r\nAccept: */*\r\n\r\n"), make([]byte, 4096)
	return func() {
		for n := 0; !bytes.HasSuffix(in[:n], body); {
			more, err := conn.Read(in[n:])
			if n += more; err != nil {
				t.Fatalf("after %q: %v", in[:n], err)
			}
		}
		_, _ = conn.Write(request)
	}
}

func TestTheKeepAlivePathDoesNotAllocate(t *testing.T) {
	const requests = 2000
	eachModel(t, func(t *testing.T, model string) {
		once := keepAliveLoop(t, model)
		var before, after runtime.MemStats
		for range 2 { // the first round fills the pools
			runtime.ReadMemStats(&before)
			for range requests {
				once()
			}
			runtime.ReadMemStats(&after)
		}
		// The pools of each P still grow a little, as buffers move between them.
		if allocations := after.Mallocs - before.Mallocs; allocations > requests/4 {
			t.Errorf("%d allocations in %d requests", allocations, requests)
		} else {
			t.Logf("%d allocations in %d requests", allocations, requests)
		}
	})
}
