package routes

import (
	"bytes"
	"net/http"
	"testing"

	"tandem/internal/exchange"
)

// cacheHit stores a reply with the given Vary, and returns a function that has the cache serve it.
func cacheHit(t testing.TB, vary string) func() {
	const request = "GET /items/42?page=2 | Accept: */* | Accept-Encoding: gzip, br | User-Agent: test"
	r := newRig(t, "routes: [{cache: {}}]")
	first := r.send(request)
	first.Reply(http.StatusOK, bytes.Repeat([]byte{'x'}, 1024))
	for name, value := range map[string]string{"Cache-Control": "max-age=3600", "Content-Type": "text/plain", "ETag": `"1"`, "Vary": vary} {
		first.Response.Header.Add(name, []byte(value))
	}
	first.Answer()

	x := r.send(request)
	cache, body := x.Route().Filters[len(x.Route().Filters)-1], x.ResponseBody
	return func() {
		body.Abandon()
		*body = exchange.Stream{}
		x.Response.Reset()
		if cache.Request(x) != exchange.Replied || body.Total() != 1024 {
			t.Fatal("the reply did not come from the store")
		}
		cache.Response(x)
	}
}

func TestACacheHitAllocatesNothing(t *testing.T) {
	for _, vary := range []string{"", "Accept-Encoding"} {
		if n := testing.AllocsPerRun(1000, cacheHit(t, vary)); n != 0 {
			t.Errorf("a hit with Vary %q allocates %v times", vary, n)
		}
	}
}

func BenchmarkCacheHit(b *testing.B) {
	for name, vary := range map[string]string{"plain": "", "variant": "Accept-Encoding"} {
		b.Run(name, func(b *testing.B) {
			hit := cacheHit(b, vary)
			for b.Loop() {
				hit()
			}
		})
	}
}
