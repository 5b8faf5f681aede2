package compress

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/message"
)

func header(name string, lines ...string) *message.Header {
	h := new(message.Header)
	for _, line := range lines {
		h.Add(name, []byte(line))
	}
	return h
}

func TestTheClientsWeightsChooseTheCoding(t *testing.T) {
	offered := []*coding{codings["zstd"], codings["br"], codings["gzip"]}
	for accept, want := range map[string]string{
		"": "", "identity": "", "deflate": "", "gzip": "gzip", "X-GZIP": "gzip", "gzip, br, zstd": "zstd", "gzip|br": "br",
		"gzip;q=0": "", "gzip ; Q=0.001": "gzip", "gzip;q=1.0, br;q=0.999": "gzip", "gzip;q=0.000": "",
		"*": "zstd", "*;q=0": "", "*, zstd;q=0": "br", "gzip;q=0.1, *;q=0": "gzip",
		"gzip;q=0.5, identity": "", "gzip, identity": "gzip", "identity;q=0": "",
		"gzip;q=": "", "gzip;q=high": "", "gzip;q=-1": "", "gzip;level=1": "", "gzip;q=10": "",
	} {
		got := ""
		if c := choose(header(acceptEncoding, strings.Split(accept, "|")...), offered); c != nil {
			got = c.name
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", accept, got, want)
		}
	}
}

func TestOnlyMarkedTagsAreRestored(t *testing.T) {
	for sent, want := range map[string]string{
		`W/"a~gzip"`: `"a"`, `W/"~gzip"`: `""`, `"x,y",W/"a,b~gzip" ,, W/"c"`: `"x,y", "a,b", W/"c"`,
		`W/"a~br"`: `W/"a~br"`, `"a~gzip"`: `"a~gzip"`, `*`: `*`, `W/"~`: `W/"~`, `W/"`: `W/"`,
	} {
		h := header("If-Match", sent)
		if unmark(h, "If-Match", codings["gzip"]); string(h.Get("If-Match")) != want {
			t.Errorf("%s: got %s, want %s", sent, h.Get("If-Match"), want)
		}
	}
}

// decode returns all that can be read of a body, and an error unless it is whole.
func decode(name string, encoded []byte) ([]byte, error) {
	in := bytes.NewReader(encoded)
	switch name {
	case "br":
		return io.ReadAll(brotli.NewReader(in))
	case "zstd":
		r, _ := zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
		defer r.Close()
		return io.ReadAll(r)
	}
	r, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	r.Multistream(false) // as browsers read it
	return io.ReadAll(r)
}

type nobody struct{}

func (nobody) Wake() {}

// transfer steps a body by hand.
type transfer struct {
	body
	sent, encoded []byte
}

func newTransfer(name string) *transfer {
	bodies.Add(1)
	return &transfer{body: body{plain: new(exchange.Stream), coding: codings[name]}}
}

func (tr *transfer) step(piece []byte, room bool) {
	var out exchange.Stream
	tr.plain.Write(piece)
	tr.Step(&out, room, nobody{})
	tr.sent, tr.encoded = append(tr.sent, piece...), append(tr.encoded, out.Take(nil).Data...)
}

func (tr *transfer) expectWhole(t *testing.T) {
	t.Helper()
	tr.plain.End(nil)
	tr.step(nil, true)
	tr.Close()
	if got, err := decode(tr.coding.name, tr.encoded); err != nil || !bytes.Equal(got, tr.sent) {
		t.Fatalf("%s: %d bytes of %d came back, with error %v", tr.coding.name, len(got), len(tr.sent), err)
	}
}

func randomPiece(random *rand.Rand) (piece []byte) {
	size := random.IntN(1 << random.IntN(19))
	for noise := random.IntN(4) == 0; len(piece) < size; {
		if noise {
			piece = append(piece, byte(random.Uint32()))
		} else {
			piece = fmt.Appendf(piece, `{"id":%d,"name":"item"},`, random.IntN(100))
		}
	}
	return piece[:size]
}

func TestBodiesThatShareEncodersDecodeAfterEveryPiece(t *testing.T) {
	for name := range codings {
		random := rand.New(rand.NewPCG(1, 2))
		for range 30 {
			pair := []*transfer{newTransfer(name), newTransfer(name)}
			for range random.IntN(12) {
				tr := pair[random.IntN(2)]
				if random.IntN(4) == 0 {
					tr.leaseEnd = 1
				}
				tr.step(randomPiece(random), true)
				if got, _ := decode(name, tr.encoded); !bytes.Equal(got, tr.sent) {
					t.Fatalf("%s: %d bytes of %d can be read so far", name, len(got), len(tr.sent))
				}
			}
			pair[0].expectWhole(t)
			pair[1].expectWhole(t)
		}
	}
}

func TestEncodersAreKeptByFewBodiesAndNotForLong(t *testing.T) {
	var all []*transfer
	for i := range maxLeases + 1 {
		tr := newTransfer("gzip")
		if tr.step([]byte("first"), true); (tr.encoder != nil) != (i < maxLeases) {
			t.Fatalf("body %d keeps an encoder: %v", i, tr.encoder != nil)
		}
		all = append(all, tr)
	}
	for i, tr := range all {
		tr.leaseEnd = 1
		if tr.step(nil, i%2 == 0); tr.encoder != nil {
			t.Fatal("a silent or stalled body keeps its encoder past its lease")
		}
		if tr.step([]byte("second"), true); tr.encoder != nil {
			t.Fatal("a body got a second lease")
		}
		tr.expectWhole(t)
	}
	if leases.Load() != 0 || bodies.Load() != 0 {
		t.Errorf("%d leases and %d bodies are left", leases.Load(), bodies.Load())
	}
}

func TestResponsePastTheLimitIsSentPlain(t *testing.T) {
	bodies.Add(maxBodies)
	defer bodies.Add(-maxBodies)
	f := New(&config.Compress{Types: []config.MediaRange{"*/*"}, Encodings: []string{"gzip"}}, false)
	x := new(exchange.Engine).New(nobody{}, 0, 0)
	x.Request.Header.Add(acceptEncoding, []byte("gzip"))
	f.Request(x)
	x.Reply(200, []byte("text"))
	x.Response.Header.Add("Content-Type", []byte("text/plain"))
	f.Response(x)
	const want = "Content-Type: text/plain\r\nVary: Accept-Encoding\r\n"
	if got := x.Response.Header.AppendLines(nil, ""); string(got) != want || string(x.ResponseBody.Take(nil).Data) != "text" {
		t.Errorf("got %q", got)
	}
}
