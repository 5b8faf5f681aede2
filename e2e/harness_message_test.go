package e2e

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	chunked   = "Transfer-Encoding: chunked"
	lastChunk = "0\r\n\r\n"
)

// section renders lines and the empty line that ends them.
func section(lines ...string) string { return strings.Join(lines, "\r\n") + "\r\n\r\n" }

// request renders an HTTP/1.1 head from "METHOD target". It adds a Host field
// unless one is given.
func request(methodAndTarget string, fields ...string) string {
	lines := []string{methodAndTarget + " HTTP/1.1"}
	if !slices.ContainsFunc(fields, func(f string) bool { return strings.HasPrefix(f, "Host:") }) {
		lines = append(lines, "Host: localhost")
	}
	return section(append(lines, fields...)...)
}

// response renders an HTTP/1.1 head from a status such as "200 OK".
func response(status string, fields ...string) string {
	return section(append([]string{"HTTP/1.1 " + status}, fields...)...)
}

func post(target, body string, fields ...string) string {
	return request("POST "+target, append(slices.Clone(fields), length(len(body)))...) + body
}

func ok(body string, fields ...string) string {
	return response("200 OK", append(slices.Clone(fields), length(len(body)))...) + body
}

func length(n int) string { return "Content-Length: " + strconv.Itoa(n) }

func chunk(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

// fieldLines are field lines as they were on the wire, in order.
type fieldLines []string

func (f fieldLines) values(name string) []string {
	var values []string
	for _, line := range f {
		if key, value, _ := strings.Cut(line, ":"); strings.EqualFold(key, name) {
			values = append(values, strings.Trim(value, " \t"))
		}
	}
	return values
}

func (f fieldLines) get(name string) string { return strings.Join(f.values(name), ", ") }

// message is a request or a reply. Its body and trailers are set by finish.
type message struct {
	t        failer
	raw      string // the head
	line     string
	fields   fieldLines
	interim  []*message // the 1xx replies that came before it
	unread   io.Reader  // the rest of the body, without its framing
	body     string
	trailers fieldLines
}

func (m *message) word(i int) string { return append(strings.SplitN(m.line, " ", 3), "", "")[i] }
func (m *message) method() string    { return m.word(0) }
func (m *message) target() string    { return m.word(1) }
func (m *message) id() string        { return m.fields.get("X-Request-Id") }

// status is zero for a request.
func (m *message) status() int {
	status, _ := strconv.Atoi(m.word(1))
	return status
}

// finish reads the rest of the body, which must end properly.
func (m *message) finish() *message {
	m.t.Helper()
	rest, err := io.ReadAll(m.unread)
	if err != nil {
		m.t.Fatalf("reading the body of %q, after %d bytes: %v", m.line, len(rest), err)
	}
	m.body += string(rest)
	m.unread = strings.NewReader("")
	return m
}

// expectNext reads the next bytes of the body without waiting for its end.
func (m *message) expectNext(want string) {
	m.t.Helper()
	expectBytes(m.t, m.unread, want)
}

// expectBroken checks that the body fails instead of ending, and that what
// comes before the failure is a prefix of sent.
func (m *message) expectBroken(sent string) {
	m.t.Helper()
	rest, err := io.ReadAll(m.unread)
	if !isHangUp(err) || !strings.HasPrefix(sent, string(rest)) {
		m.t.Fatalf("want a broken transfer of %.100q, got %.100q and error %v", sent, rest, err)
	}
}

func (m *message) expectStatus(want int) {
	m.t.Helper()
	if m.status() != want {
		m.t.Fatalf("want status %d, got:\n%.1000s%.300s", want, m.raw, m.body)
	}
}

func (m *message) expectOK(body string) {
	m.t.Helper()
	m.expectStatus(200)
	equal(m.t, "body", m.body, body)
}

// expectField checks every line of a field, in order. No values means absent.
func (m *message) expectField(name string, want ...string) {
	m.t.Helper()
	if got := m.fields.values(name); !slices.Equal(got, want) {
		m.t.Fatalf("%s of %q: got %.200q, want %.200q", name, m.line, got, want)
	}
}

// seen returns the request that an upstream running echo sent back in m.
func (m *message) seen() *message {
	m.t.Helper()
	m.expectStatus(200)
	head, body, found := strings.Cut(m.body, "\r\n\r\n")
	if !found {
		m.t.Fatalf("the reply holds no echoed request: %.200q", m.body)
	}
	lines := strings.Split(head, "\r\n")
	return &message{t: m.t, raw: head + "\r\n\r\n", line: lines[0], fields: lines[1:], body: body}
}

func expectBytes(t failer, from io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(from, got); err != nil {
		t.Fatalf("waiting for %.100q, got %.100q: %v", want, got[:n], err)
	}
	equal(t, "bytes received", string(got), want)
}
