package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// wire is one end of a connection, a client's or an upstream's. It writes
// bytes as given and reads messages strictly, repairing nothing.
type wire struct {
	t    failer
	conn net.Conn
	in   *bufio.Reader
}

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func newWire(t failer, conn net.Conn) *wire {
	return &wire{t: t, conn: conn, in: bufio.NewReader(readerFunc(func(p []byte) (int, error) {
		_ = conn.SetReadDeadline(time.Now().Add(patience)) // Read reports a closed connection
		return conn.Read(p)
	}))}
}

// async uses the connection from a new goroutine, for one direction of a
// transfer that must flow in both at once.
func (w *wire) async(work func(w *wire)) *task {
	return spawn(func(t failer) { work(&wire{t: t, conn: w.conn, in: w.in}) })
}

func (w *wire) send(parts ...string) {
	w.t.Helper()
	for piece := range slices.Chunk([]byte(strings.Join(parts, "")), mib) {
		must(w.t, w.conn.SetWriteDeadline(time.Now().Add(patience)))
		_, err := w.conn.Write(piece)
		must(w.t, err)
	}
}

func (w *wire) close() { _ = w.conn.Close() }

func (w *wire) closeWrite() {
	w.t.Helper()
	must(w.t, w.conn.(interface{ CloseWrite() error }).CloseWrite())
}

// reset closes the connection with a TCP reset.
func (w *wire) reset() {
	w.t.Helper()
	must(w.t, tcpOf(w.conn).SetLinger(0))
	_ = tcpOf(w.conn).Close()
}

func (w *wire) readSection() ([]string, error) {
	var lines []string
	for {
		line, err := w.in.ReadString('\n')
		if err != nil {
			return nil, fmt.Errorf("after %.200q: %w", append(lines, line), err)
		}
		line, ended := strings.CutSuffix(line, "\r\n")
		if !ended || strings.ContainsAny(line, "\r\x00") {
			return nil, fmt.Errorf("malformed line %q", line)
		}
		if line == "" {
			return lines, nil
		}
		lines = append(lines, line)
	}
}

// head reads the next head, interim or final, and leaves the body unread.
func (w *wire) head() *message {
	w.t.Helper()
	lines, err := w.readSection()
	if err != nil || len(lines) == 0 {
		w.t.Fatalf("no message head arrived: %v", err)
	}
	m := &message{t: w.t, raw: section(lines...), line: lines[0], fields: lines[1:]}
	m.unread = w.bodyOf(m)
	return m
}

// bodyOf frames a body by RFC 9112, section 6.3. The body of a reply to HEAD
// is simply never read.
func (w *wire) bodyOf(m *message) io.Reader {
	w.t.Helper()
	coding, declared := m.fields.get("Transfer-Encoding"), m.fields.get("Content-Length")
	status := m.status()
	switch {
	case coding != "" && (declared != "" || !strings.EqualFold(coding, "chunked")):
		w.t.Fatalf("ambiguous framing:\n%s", m.raw)
	case status/100 == 1, status == 204, status == 304:
	case coding != "":
		return w.chunkedBody(m)
	case declared != "":
		size, err := strconv.ParseUint(declared, 10, 63)
		must(w.t, err)
		return w.sizedBody(int64(size))
	case status != 0:
		return w.in
	}
	return strings.NewReader("")
}

func (w *wire) sizedBody(size int64) io.Reader {
	body := &io.LimitedReader{R: w.in, N: size}
	return readerFunc(func(p []byte) (int, error) {
		n, err := body.Read(p)
		if errors.Is(err, io.EOF) && body.N > 0 {
			err = io.ErrUnexpectedEOF
		}
		return n, err
	})
}

func (w *wire) chunkedBody(m *message) io.Reader {
	return io.MultiReader(httputil.NewChunkedReader(w.in), readerFunc(func([]byte) (_ int, err error) {
		if m.trailers, err = w.readSection(); err != nil {
			return 0, err
		}
		return 0, io.EOF
	}))
}

// finalHead reads up to the head of the final reply, which may be a 101.
func (w *wire) finalHead() *message {
	w.t.Helper()
	var interim []*message
	for {
		m := w.head()
		if !strings.HasPrefix(m.line, "HTTP/1.") || m.status() < 100 {
			w.t.Fatalf("malformed status line %q", m.line)
		}
		if m.status() >= 200 || m.status() == 101 {
			m.interim = interim
			return m
		}
		interim = append(interim, m)
	}
}

// reply reads a whole final reply.
func (w *wire) reply() *message {
	w.t.Helper()
	return w.finalHead().finish()
}

func (w *wire) do(parts ...string) *message {
	w.t.Helper()
	w.send(parts...)
	return w.reply()
}

// expectRaw reads bytes outside any message, as in a tunnel.
func (w *wire) expectRaw(want string) {
	w.t.Helper()
	expectBytes(w.t, w.in, want)
}

// expectClosed checks that the peer closes without sending anything more.
func (w *wire) expectClosed() {
	w.t.Helper()
	if rest := w.awaitClose(); rest != "" {
		w.t.Fatalf("want a close, got %.300q first", rest)
	}
}

// awaitClose returns what the peer sends before it closes.
func (w *wire) awaitClose() string {
	w.t.Helper()
	rest, err := io.ReadAll(w.in)
	if err != nil && !isHangUp(err) {
		w.t.Fatalf("the peer did not close, after %.300q: %v", rest, err)
	}
	return string(rest)
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}
