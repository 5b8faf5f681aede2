package server

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

const (
	// lastWords is how long interrupted requests get to tell their clients.
	lastWords = 500 * time.Millisecond
	// idlePoll spaces the looks at whether a drain has finished.
	idlePoll = 5 * time.Millisecond
)

// Upgrade passes the listening sockets to a new binary, and reports whether that now serves. If
// so, the caller calls Shutdown; if not, nothing has changed. It logs the outcome.
func (s *Server) Upgrade(ctx context.Context) bool {
	s.changing.Lock()
	defer s.changing.Unlock()
	slog.Info("upgrading: starting the new binary")
	pid, err := s.sockets.Succeed(ctx)
	if err != nil {
		slog.Error("upgrade failed, and this process carries on: " + err.Error())
		notify(fmt.Sprintf("MAINPID=%d", os.Getpid()))
		return false
	}
	s.succeeded = true
	s.admin.stopListening() // from now on its callers mean the new process
	slog.Info(fmt.Sprintf("upgraded: process %d has taken over from process %d", pid, os.Getpid()))
	return true
}

// Shutdown drains and stops the server. When ctx ends, it waits no longer.
func (s *Server) Shutdown(ctx context.Context) {
	s.changing.Lock()
	s.ready.Store(false)
	succeeded := s.succeeded
	s.changing.Unlock()

	times := s.current.Load().config.Shutdown
	if succeeded {
		times.Delay = 0 // no balancer has to notice anything
	} else {
		notify(daemon.SdNotifyStopping)
	}
	slog.Info(fmt.Sprintf("draining: %d connections have up to %v to finish", s.front.Connections(), times.Delay+times.Drain))
	select {
	case <-time.After(times.Delay):
	case <-ctx.Done():
	}
	drainListeners(s.listeners, nil)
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
	s.admin.close()
	s.certs.Close()
	s.front.Close()
	s.clients.Interrupt()
	s.stages.stop()
	s.sockets.Close()
	if g := s.current.Load(); g != nil {
		retire(g, new(generation))
	}
	s.accessLog.Close()
	if s.tracer != nil {
		s.tracer.Close()
	}
}
