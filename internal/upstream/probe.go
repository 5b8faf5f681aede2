package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"tandem/internal/config"
	"tandem/internal/offload"
	"tandem/internal/reactor"
)

const (
	// recheck is the longest pause between the probes of an unhealthy endpoint.
	recheck      = time.Second
	probeAgent   = "tandem-health"
	maxProbeHead = 16 << 10
	// maxProbeBody is how much of a reply is read, so that the upstream sees an orderly close.
	maxProbeBody = 64 << 10
)

var probes = offload.Workers{Size: 256}

// restartProbes needs the backend's lock.
func (b *Backend) restartProbes(e *Endpoint) {
	if e.stopProbes != nil {
		e.stopProbes()
	}
	backend := b.Config()
	cfg := backend.Health
	if cfg == nil {
		return
	}
	ctx, stop := context.WithCancel(b.life)
	e.stopProbes = stop
	first, healthy := true, !e.unhealthy
	var against int // probes in a row that disagree with healthy
	probes.Repeat(ctx, func() time.Duration {
		err := probe(ctx, backend, e)
		if reactor.Exhausted(err) { // which says nothing of the endpoint
			return min(cfg.Interval, recheck)
		}
		if against++; healthy == (err == nil) {
			against = 0
		}
		// A new endpoint is trusted only until its first probe.
		turned := healthy && against > 0 && (first || against >= cfg.Failures) || !healthy && against >= cfg.Passes
		if first = false; turned {
			healthy, against = !healthy, 0
			b.setHealth(ctx, e, err)
		}
		pause := cfg.Interval
		if !healthy {
			pause = min(pause, recheck)
		}
		return pause - rand.N(pause/10+1)
	})
}

func (b *Backend) setHealth(ctx context.Context, e *Endpoint, err error) {
	b.mu.Lock()
	now := b.clock.now()
	defer b.unlock(now)
	if ctx.Err() != nil {
		return // these probes were stopped or replaced
	}
	if e.unhealthy = err != nil; e.unhealthy {
		slog.Warn("endpoint unhealthy", "backend", b.Config().Name, "endpoint", e.Name, "error", err)
	} else {
		slog.Info("endpoint healthy", "backend", b.Config().Name, "endpoint", e.Name)
		b.warm(e, now)
	}
	b.publish(now)
}

// probe uses a new connection each time, since an endpoint that takes no more of them is not healthy.
func probe(ctx context.Context, backend *config.Backend, e *Endpoint) error {
	cfg := backend.Health
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	var status int
	http2 := backend.SpeaksHTTP2(&e.URL, false)
	conn, err := dialProbe(ctx, cfg, e, http2)
	if err == nil && http2 {
		status, err = askHTTP2(ctx, conn, backend, e)
	} else if err == nil {
		status, err = askHTTP1(conn, backend, e)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("no reply within health.timeout, %s", cfg.Timeout)
	case err == nil && !passes(cfg, status):
		return fmt.Errorf("status %d, which health.statuses does not allow", status)
	}
	return err
}

// dialProbe returns a connection that is closed when ctx ends, for fasthttp knows no context.
func dialProbe(ctx context.Context, cfg *config.Health, e *Endpoint, http2 bool) (net.Conn, error) {
	network, address := "unix", e.Address.Path
	if tcp := e.Address.TCP; address == "" {
		if cfg.Port != 0 {
			tcp = netip.AddrPortFrom(tcp.Addr(), uint16(cfg.Port))
		}
		network, address = "tcp", tcp.String()
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	settings := e.TLS().Clone()
	if settings == nil {
		return conn, nil
	}
	// A resumed session would not show that the endpoint's certificate has gone bad.
	settings.ClientSessionCache = nil
	if http2 {
		settings.NextProtos = []string{"h2"}
	}
	secure := tls.Client(conn, settings)
	if err := secure.Handshake(); err != nil {
		return nil, err
	}
	if http2 && secure.ConnectionState().NegotiatedProtocol != "h2" {
		return nil, errors.New("the endpoint does not offer HTTP/2, which the backend's protocol asks for")
	}
	return secure, nil
}

// askHTTP1 sends the probe on conn.
func askHTTP1(conn net.Conn, backend *config.Backend, e *Endpoint) (status int, err error) {
	client := fasthttp.HostClient{
		Addr: e.Name, Name: probeAgent, MaxIdemponentCallAttempts: 1,
		DisablePathNormalizing: true, ReadBufferSize: maxProbeHead,
		StreamResponseBody: true, MaxResponseBodySize: maxProbeBody,
		Dial: func(string) (net.Conn, error) { return conn, nil },
	}
	var request fasthttp.Request
	var response fasthttp.Response
	request.SetRequestURI("http://" + e.URL.Authority + backend.Health.Path)
	request.UseHostHeader = true
	request.Header.SetHostBytes(backend.HostFor(&e.URL, nil, nil))
	request.SetConnectionClose()
	for _, field := range backend.Health.Headers {
		request.Header.Set(field.Name.Value, field.Value.Value)
	}
	if err := client.Do(&request, &response); err != nil {
		return 0, err
	}
	// The status is the verdict, whatever becomes of the body.
	if body := response.BodyStream(); body != nil {
		_, _ = io.CopyN(io.Discard, body, maxProbeBody)
		_ = response.CloseBodyStream()
	}
	return response.StatusCode(), nil
}

func passes(cfg *config.Health, status int) bool {
	if len(cfg.Statuses) == 0 {
		return status >= 200 && status < 400
	}
	return slices.Contains(cfg.Statuses, status)
}
