package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var seed = flag.Uint64("seed", 1, "seed of the random messages")

// sample is a random message and its bytes, cut into pieces.
type sample struct {
	line             string
	fields, trailers fieldLines
	body             string
	pieces           []string
}

// dice makes random parts of messages.
type dice struct {
	*rand.Rand
	// announces is for HTTP/2, where net/http relays only the trailers that a request announces.
	announces bool
}

func (d dice) pick(options ...string) string { return options[d.IntN(len(options))] }

func (d dice) text(alphabet string, size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = alphabet[d.IntN(len(alphabet))]
	}
	return string(text)
}

// size favours small sizes and the edges of likely buffers.
func (d dice) size() int {
	if d.IntN(4) > 0 {
		return d.IntN(200)
	}
	return kib<<d.IntN(8) + d.IntN(5) - 2
}

func (d dice) fields(prefix string) fieldLines {
	fields := make(fieldLines, d.IntN(6))
	for i := range fields {
		fields[i] = prefix + d.text("aAb-", 2) + d.pick(":", ": ", ":\t ") + d.text("az09 ,;:=\"\t\xe9", d.size()%(5*kib))
	}
	return fields
}

// sample makes a message with one of these framings: none, length, chunks, close.
func (d dice) sample(line, framing string, extra ...string) sample {
	s := sample{line: line, fields: append(d.fields("X-F"), extra...)}
	if framing != "none" {
		s.body = d.text("0\r\n\r\nHTP/1. ;:a\x00\xff", d.size())
	}
	head, body := append([]string{line}, s.fields...), s.body
	switch framing {
	case "length":
		head = append(head, length(len(s.body)))
	case "chunks":
		head, s.trailers = append(head, chunked), d.fields("X-T")
		if d.announces {
			for _, field := range s.trailers {
				name, _, _ := strings.Cut(field, ":")
				head = append(head, "Trailer: "+name)
			}
		}
		body = d.chunks(s.body) + section(append([]string{"0"}, s.trailers...)...)
	}
	s.pieces = d.split(section(head...), body)
	return s
}

func (d dice) chunks(body string) string {
	var out strings.Builder
	for body != "" {
		n := min(1+d.size(), len(body))
		fmt.Fprintf(&out, d.pick("%x", "%X", "00%x")+"%s\r\n%s\r\n", n, d.pick("", "", ";a", `;a="b"`), body[:n])
		body = body[n:]
	}
	return out.String()
}

// split cuts anywhere, and often close to where the head and the message end.
func (d dice) split(head, body string) []string {
	whole := head + body
	cuts := []int{0, len(whole)}
	for range d.IntN(8) {
		places := []int{d.IntN(len(whole)), d.IntN(len(head)), len(head) + 4 - d.IntN(9), len(whole) - d.IntN(8)}
		cuts = append(cuts, min(places[d.IntN(len(places))], len(whole)))
	}
	slices.Sort(cuts)
	var pieces []string
	for i := range len(cuts) - 1 {
		pieces = append(pieces, whole[cuts[i]:cuts[i+1]])
	}
	return pieces
}

// sendTo pauses between pieces so that most arrive in reads of their own.
func (s sample) sendTo(w *wire) {
	for _, piece := range s.pieces {
		w.send(piece)
		time.Sleep(200 * time.Microsecond)
	}
}

func (s sample) expectIn(m *message) {
	equal(m.t, "start line", m.line, s.line)
	expectRelayed(m.t, s.fields, m.fields)
	equal(m.t, "body of "+s.line, m.body, s.body)
	equal(m.t, "trailers of "+s.line, m.trailers.names(), s.trailers.names())
	expectRelayed(m.t, s.trailers, m.trailers)
}

// randomExchange depends only on the seed and n, so client and upstream agree
// on it without sharing anything.
func (r *rig) randomExchange(n int) (req, reply sample) {
	d := dice{rand.New(rand.NewPCG(*seed, uint64(n))), r.crossesHTTP2()}
	method := d.pick("GET", "HEAD", "POST", "POST", "PUT", "PATCH", "DELETE")
	target := "/" + d.text("ab/~:@+", d.IntN(20)) + d.pick("", "%2F", "?", "?q=%2B&r=a+b;c")
	req = d.sample(method+" "+target+" HTTP/1.1", d.pick("none", "length", "chunks"), "Host: localhost", fmt.Sprint("X-Request-Id: ", n))

	status := d.pick("200 OK", "200 OK", "201 Created", "404 Not Found", "500 Oops", "204 No Content", "304 Not Modified")
	if r.crossesHTTP2() { // which has no reason phrase
		status = strings.Replace(status, "Oops", "Internal Server Error", 1)
	}
	framing := d.pick("length", "length", "chunks", "chunks", "close")
	var extra []string
	if framing == "close" || d.IntN(10) == 0 {
		extra = []string{"Connection: close"}
	}
	if method == "HEAD" || strings.HasPrefix(status, "204") || strings.HasPrefix(status, "304") {
		framing = "none"
	}
	reply = d.sample("HTTP/1.1 "+status, framing, extra...)
	if d.IntN(5) == 0 {
		reply.pieces = append(d.split(response("103 Early Hints", "Link: </a>"), ""), reply.pieces...)
	}
	return req, reply
}

func TestRandomMessagesSplitAnywhereArriveIntact(t *testing.T) {
	const clients, perClient = 6, 60
	eachTransport(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url)
		var tasks []*task
		for first := 0; first < clients*perClient; first += perClient {
			c := g.dial()
			// Sending never waits for a reply, so requests also pipeline at random.
			tasks = append(tasks, c.async(func(c *wire) {
				for n := first; n < first+perClient; n++ {
					req, _ := r.randomExchange(n)
					req.sendTo(c)
				}
			}), c.async(func(c *wire) {
				for n := first; n < first+perClient; n++ {
					req, want := r.randomExchange(n)
					got := c.finalHead()
					equal(c.t, "id of the next reply", got.id(), strconv.Itoa(n))
					if !strings.HasPrefix(req.line, "HEAD") {
						got.finish()
					}
					want.fields = want.fields.without("Connection")
					want.expectIn(got)
				}
			}))
		}
		for range clients * perClient {
			u := up.next()
			n, err := strconv.Atoi(u.id())
			must(r, err)
			tasks = append(tasks, spawn(func(t failer) {
				defer u.release()
				want, reply := r.randomExchange(n)
				want.expectIn(u.reportTo(t).finish())
				reply.sendTo(u.wire)
				if reply.fields.get("Connection") == "close" {
					u.close()
				}
			}))
		}
		r.wait(tasks...)

		g.stop()
		logged := map[string]bool{}
		for _, entry := range g.accessLog() {
			equal(r, "logged reason of request "+entry.ID, entry.Reason, "complete")
			equal(r, "request "+entry.ID+" was logged before", logged[entry.ID], false)
			logged[entry.ID] = true
		}
		equal(r, "requests logged", len(logged), clients*perClient)
	})
}
