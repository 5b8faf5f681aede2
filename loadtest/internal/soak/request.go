package soak

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// A front is a way to reach the gateway.
type front struct {
	name      string
	address   string
	tls       *tls.Config // nil for plain text
	transport *http.Transport
}

// The first two of newFronts speak HTTP/1.1.
const http1Fronts = 2

func newFronts(plain, secure string, trust *tls.Config) []*front {
	fronts := []*front{
		{name: "from HTTP/1.1", address: plain}, {name: "from HTTP/1.1 over TLS", address: secure, tls: trust},
		{name: "from h2c", address: plain}, {name: "from HTTP/2 over TLS", address: secure, tls: trust},
	}
	for i, f := range fronts {
		protocols := new(http.Protocols)
		protocols.SetHTTP1(i < http1Fronts)
		protocols.SetHTTP2(i >= http1Fronts)
		protocols.SetUnencryptedHTTP2(i >= http1Fronts)
		f.transport = &http.Transport{
			Protocols: protocols, TLSClientConfig: f.tls.Clone(), DisableCompression: true, MaxIdleConnsPerHost: workers,
			HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: socketBuffer},
		}
	}
	return fronts
}

func (f *front) dial(ctx context.Context) (net.Conn, error) {
	if f.tls != nil {
		return (&tls.Dialer{Config: f.tls}).DialContext(ctx, "tcp", f.address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", f.address)
}

// A request is one that a client is about to send, with what it needs to judge the reply.
type request struct {
	script
	ledger       *ledger
	front        *front
	method, path string
	header       http.Header
	chunked      bool // the upload has no length
}

func (r *request) String() string {
	return fmt.Sprintf("%s %s %s %v", r.method, r.path, r.front.name, r.script)
}

// build gives no way to read the body again, so net/http itself never repeats a POST.
func (r *request) build(ctx context.Context, body io.Reader) *http.Request {
	scheme := "http://"
	if r.front.tls != nil {
		scheme = "https://"
	}
	req, _ := http.NewRequestWithContext(ctx, r.method, scheme+r.front.address+r.path, nil) // the URL is well formed
	req.Header = r.header.Clone()
	req.Header.Set(idField, r.id())
	req.Header.Set(scriptField, r.script.String())
	if r.Upload > 0 {
		upload := r.upload()
		if body == nil {
			body = bytes.NewReader(upload)
		}
		req.Body, req.ContentLength = io.NopCloser(body), int64(len(upload))
		if r.chunked {
			req.ContentLength = -1
		}
	}
	return req
}

// An outcome is how a request ended. The zero value is a transfer that visibly broke.
type outcome struct {
	good   bool   // a 200 with the right body, whole
	reason string // of an error of the gateway's own
	header http.Header
}

func (r *request) send(ctx context.Context) outcome {
	resp, err := r.front.transport.RoundTrip(r.build(ctx, nil))
	if err != nil {
		return outcome{}
	}
	return r.judge(resp)
}

// judge reads a reply to its end, and records whatever is wrong with it.
func (r *request) judge(resp *http.Response) outcome {
	defer resp.Body.Close()
	got, err := io.ReadAll(io.LimitReader(resp.Body, 2*maxBody))
	// A connection that is refused before its request is read gets an id of the gateway's making.
	if id := resp.Header.Get(idField); strings.HasPrefix(id, idPrefix) && id != r.id() {
		r.ledger.fail(wrongBytes, "%v got the head of %s", r, id)
		return outcome{}
	}
	if resp.Header.Get("Content-Type") == "application/problem+json" {
		var problem struct{ Reason string }
		if err != nil {
			return outcome{}
		} else if json.Unmarshal(got, &problem) != nil {
			r.ledger.fail(wrongBytes, "%v got the error %.200q", r, got)
			return outcome{}
		}
		r.ledger.note(gatewayErrors, problem.Reason)
		return outcome{reason: problem.Reason}
	}
	if coding := resp.Header.Get("Content-Encoding"); coding != "" {
		var codingErr error
		if got, codingErr = decode(coding, got); codingErr != nil && err == nil {
			r.ledger.fail(cutLooksWhole, "%v ended in good order, but its %s did not: %v", r, coding, codingErr)
			return outcome{}
		}
	}
	whole := r.ledger.verify(fmt.Sprintf("the %d to %v", resp.StatusCode, r), got, r.reply(), err == nil)
	return outcome{good: whole && resp.StatusCode == http.StatusOK, header: resp.Header}
}

var codings = []string{"gzip", "br", "zstd"}

// decode returns as much as it could decode.
func decode(coding string, body []byte) ([]byte, error) {
	var plain io.Reader
	switch coding {
	case "gzip":
		reader, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		plain = reader
	case "br":
		plain = brotli.NewReader(bytes.NewReader(body))
	case "zstd":
		reader, err := zstd.NewReader(bytes.NewReader(body), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		plain = reader
	default:
		return nil, errors.New("no client asks for that coding")
	}
	return io.ReadAll(io.LimitReader(plain, 2*maxBody))
}

// inTime runs a client, and fails it if it is still at work after patience.
func (r *request) inTime(ctx context.Context, patience time.Duration, client func(context.Context)) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client(ctx)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		r.ledger.fail(neverEnded, "%v was still under way after %v", r, patience)
	}
}
