package soak

import (
	"bytes"
	"context"
	"crypto/tls"
	_ "embed"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"text/template"

	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/process"
	"tandem/loadtest/internal/proxies"
)

// RedisTool keeps the shared rate limit.
var RedisTool = process.Tool{Name: "redis-server", Install: "apt-get install redis-server"}

//go:embed gateway.yaml
var configText string

var configTemplate = template.Must(template.New("gateway.yaml").Parse(configText))

// settings fills in gateway.yaml.
type settings struct {
	Model, Certificate, Key                        string
	Plain, Secure, Admin, Collector, Redis, Mirror string
	Backs                                          []backSettings
	Generation                                     int
}

type backSettings struct {
	Name, Protocol string
	URLs           [2]string
	TLS            bool
}

// Weight differs from one generation to the next.
func (s settings) Weight() int { return 1 + s.Generation%2 }

// A rig is one gateway with everything around it.
type rig struct {
	dir      string
	ledger   *ledger
	settings settings
	fronts   []*front
	gateway  *gateway
	// mortal are the endpoints that die. Each backend also has one that does not, since a death
	// would end a request that is stuck there, and hide it.
	mortal    []*endpoint
	collector *endpoint
	traces    *origin.Collector
	redis     *process.Process
	cleanups  []func()
}

// setUp starts everything. The caller calls close, after an error too.
func (r *rig) setUp(ctx context.Context, binary string) error {
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return err
	}
	certificate, err := proxies.NewCertificate(r.dir)
	if err != nil {
		return err
	}
	s := &r.settings
	s.Model, s.Certificate, s.Key = r.ledger.model, certificate.File, apiKey
	for _, address := range []*string{&s.Plain, &s.Secure, &s.Admin, &s.Redis} {
		if *address, err = r.reserve(); err != nil {
			return err
		}
	}
	r.fronts = newFronts(s.Plain, s.Secure, &tls.Config{RootCAs: certificate.Roots})
	if err := errors.Join(r.startUpstreams(), r.startCollector(), r.startRedis(ctx)); err != nil {
		return err
	}
	if err := r.writeConfig(""); err != nil {
		return err
	}
	r.gateway, err = startGateway(ctx, binary, r.dir, s.Admin)
	return err
}

func (r *rig) close() {
	if r.gateway != nil {
		r.gateway.process.Stop()
	}
	if r.redis != nil {
		r.redis.Kill()
	}
	r.hangUp()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// hangUp closes the connections that the clients keep for later.
func (r *rig) hangUp() {
	for _, f := range r.fronts {
		f.transport.CloseIdleConnections()
	}
}

func (r *rig) reserve() (string, error) {
	p, err := reservePort()
	if err == nil {
		r.cleanups = append(r.cleanups, p.release)
	}
	return p.address, err
}

func (r *rig) serve(handler http.Handler, secure *tls.Config) (*endpoint, error) {
	address, err := r.reserve()
	if err != nil {
		return nil, err
	}
	e := &endpoint{address: address, handler: handler, tls: secure}
	if err := e.start(); err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, e.stop)
	return e, nil
}

func (r *rig) startUpstreams() error {
	pair, err := tls.LoadX509KeyPair(r.settings.Certificate, r.settings.Certificate)
	if err != nil {
		return err
	}
	for i, name := range backs {
		back := backSettings{Name: name, Protocol: []string{"http1", "http2"}[i/2], TLS: i%2 == 1}
		scheme, secure := "http://", (*tls.Config)(nil)
		if back.TLS {
			scheme, secure = "https://", &tls.Config{Certificates: []tls.Certificate{pair}}
		}
		for j := range back.URLs {
			e, err := r.serve(upstream{ledger: r.ledger}, secure)
			if err != nil {
				return err
			}
			if back.URLs[j] = scheme + e.address; j > 0 {
				r.mortal = append(r.mortal, e)
			}
		}
		r.settings.Backs = append(r.settings.Backs, back)
	}
	mirror, err := r.serve(upstream{ledger: r.ledger, mirror: true}, nil)
	if err == nil {
		r.settings.Mirror = mirror.address
	}
	return err
}

// startCollector puts the collector behind an endpoint, which can go away.
func (r *rig) startCollector() (err error) {
	if r.traces, err = origin.ListenCollector(); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.traces.Close)
	target, err := url.Parse(r.traces.URL)
	if err != nil {
		return err
	}
	relay := httputil.NewSingleHostReverseProxy(target)
	relay.ErrorLog = log.New(io.Discard, "", 0)
	if r.collector, err = r.serve(relay, nil); err == nil {
		r.settings.Collector = r.collector.address
	}
	return err
}

func (r *rig) startRedis(ctx context.Context) error {
	program, err := RedisTool.Find()
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(r.settings.Redis) // it was joined here
	r.redis, err = process.Serve(ctx, process.Spec{
		Command: []string{program, "--bind", host, "--port", port, "--save", ""}, Dir: r.dir, Log: filepath.Join(r.dir, "redis.log"),
	}, r.settings.Redis)
	return err
}

// writeConfig replaces the gateway's file in one step, with extra at its end.
func (r *rig) writeConfig(extra string) error {
	var text bytes.Buffer
	if err := configTemplate.Execute(&text, r.settings); err != nil {
		return err
	}
	path := filepath.Join(r.dir, configFile)
	if err := os.WriteFile(path+".new", append(text.Bytes(), extra...), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
