// Package server wires a configuration to the stages of the model, and starts and stops them.
// One goroutine calls it.
package server

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/netip"
	"syscall"
	"time"

	"tandem/backend"
	"tandem/callback"
	"tandem/frontend"
	"tandem/internal/config"
	"tandem/internal/exchange"
	"tandem/internal/reactor"
	"tandem/internal/telemetry"
	"tandem/internal/upstream"
	"tandem/routes"
)

const (
	// ownDescriptors allows for listeners, logs, name lookups and the runtime.
	ownDescriptors = 16
	// lastWords is how long interrupted requests get to tell their clients.
	lastWords = 500 * time.Millisecond
	// idlePoll spaces the looks at whether a drain has finished.
	idlePoll = 5 * time.Millisecond
)

// Server is a running gateway.
type Server struct {
	config    *config.Config
	stages    *stages
	front     *frontend.Frontend
	clients   *backend.Clients
	backends  map[*config.Backend]*upstream.Backend
	accessLog *telemetry.AccessLog
	addresses []netip.AddrPort
}

// Start serves a configuration that routes.Compile accepts, with its access log on accessLog.
func Start(cfg *config.Config, accessLog io.Writer) (*Server, error) {
	return start(cfg, accessLog, func(table exchange.Router) exchange.Router { return table })
}

// start lets tests put a router of their own in front of the table.
func start(cfg *config.Config, accessLog io.Writer, wrap func(exchange.Router) exchange.Router) (*Server, error) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil, fmt.Errorf("read the descriptor limit: %w", err)
	}
	stages, err := startStages(&cfg.Engine)
	if err != nil {
		return nil, err
	}
	s := &Server{config: cfg, stages: stages, clients: backend.New(stages.upstreams), backends: map[*config.Backend]*upstream.Backend{}}
	engine := &exchange.Engine{Callbacks: callback.New(stages.callbacks)}
	if cfg.AccessLog != nil {
		s.accessLog = telemetry.NewAccessLog(cfg.AccessLog, accessLog)
		engine.Ended = s.accessLog.Record
	}
	// Each loop has three: its poller, and two ways to wake that.
	descriptors := int(min(limit.Cur, math.MaxInt32)) - ownDescriptors - 3*len(stages.loops)
	s.front = frontend.New(frontend.Stages{
		Main: stages.main, Reactors: stages.clients, Handlers: stages.handlers, Engine: engine,
		MaxConnections: descriptors - descriptors/16, Exhausted: s.clients.CloseIdle,
	})

	table, problems := routes.Compile(cfg, s.proxy)
	if problems.HasErrors() {
		err = fmt.Errorf("%s", problems)
	} else {
		engine.Router = wrap(table)
		err = s.listen()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	// A held request has a connection on each side.
	slog.Info(fmt.Sprintf("ready: model %s, room for %d held requests (descriptor limit %d)", cfg.Engine.Model, max(descriptors/2, 0), limit.Cur))
	return s, nil
}

func (s *Server) proxy(route *config.Route) exchange.Action {
	return s.clients.Proxy(s.backend(route.Backend))
}

func (s *Server) backend(settings *config.Backend) *upstream.Backend {
	b := s.backends[settings]
	if b == nil {
		b = upstream.New(settings)
		s.backends[settings] = b
	}
	return b
}

func (s *Server) listen() error {
	for _, settings := range s.config.Listeners {
		socket, err := reactor.Listen(settings.Address)
		if err == nil {
			err = s.front.Serve(socket, settings)
		}
		if err != nil {
			return fmt.Errorf("listener %s: %w", settings.Name, err)
		}
		s.addresses = append(s.addresses, socket.Address)
	}
	for i, address := range s.addresses {
		slog.Info(fmt.Sprintf("listening on http://%s (%s)", address, s.config.Listeners[i].Name))
	}
	return nil
}

// Addresses returns where the listeners are bound, in the configuration's order.
func (s *Server) Addresses() []netip.AddrPort { return s.addresses }

// Shutdown drains and stops the server. When ctx ends, it waits no longer.
func (s *Server) Shutdown(ctx context.Context) {
	times := s.config.Shutdown
	slog.Info(fmt.Sprintf("draining: %d connections have up to %v to finish", s.front.Connections(), times.Delay+times.Drain))
	select {
	case <-time.After(times.Delay):
	case <-ctx.Done():
	}
	s.front.Drain()
	if !s.awaitIdle(ctx, times.Drain) {
		slog.Warn(fmt.Sprintf("the drain is over with %d connections open; shutdown.drain sets how long it lasts", s.front.Connections()))
		s.front.Interrupt()
		s.awaitIdle(context.WithoutCancel(ctx), lastWords)
	}
	s.close()
	slog.Info("stopped")
}

func (s *Server) awaitIdle(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for s.front.Connections() > 0 || s.clients.Calls() > 0 {
		select {
		case <-time.After(idlePoll):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (s *Server) close() {
	s.front.Close()
	s.clients.Interrupt()
	s.stages.stop()
	for _, b := range s.backends {
		b.Close()
	}
	if s.accessLog != nil {
		s.accessLog.Close()
	}
}
