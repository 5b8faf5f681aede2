package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"tandem/internal/config"
	"tandem/internal/server"
	"tandem/internal/telemetry"
)

// serve runs the gateway until a signal has drained it. started may be nil.
func serve(cfg *config.Config, accessLog io.Writer, started func(s *server.Server, console io.Writer)) error {
	// A log reader that goes away costs lines, not the process.
	signal.Ignore(syscall.SIGPIPE)
	stops := []os.Signal{syscall.SIGTERM, syscall.SIGINT}
	reload, upgrade := make(chan os.Signal, 1), make(chan os.Signal, 1)
	if cfg.Sources != nil {
		signal.Notify(reload, syscall.SIGHUP)
	} else if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		stops = append(stops, syscall.SIGHUP) // with no file to read, it means that the terminal has closed
	}
	signal.Notify(upgrade, syscall.SIGUSR2)
	stopping, impatient, release := twice(stops)
	defer release()

	// Reactors report through slog, so it must not wait for standard error.
	console := telemetry.NewQueue(os.Stderr, func(lines int) {
		slog.Warn(fmt.Sprintf("dropped %d messages: standard error is not being read fast enough", lines))
	})
	defer console.Close()
	slog.SetDefault(slog.New(telemetry.Console{Out: console}))

	s, err := server.Start(cfg, accessLog)
	if err != nil {
		return err
	}
	if started != nil {
		started(s, console)
	}
	for serving := true; serving; {
		select {
		case <-reload:
			_, _ = s.Reload() // it logs the outcome
		case <-upgrade:
			serving = !s.Upgrade(stopping)
		case <-stopping.Done():
			serving = false
		}
	}
	s.Shutdown(impatient)
	return nil
}

// twice returns contexts that end at the first of the signals and at the second.
func twice(signals []os.Signal) (first, second context.Context, release func()) {
	received := make(chan os.Signal, 2)
	signal.Notify(received, signals...)
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	go func() {
		<-received
		endFirst()
		<-received
		endSecond()
	}()
	return first, second, func() {
		signal.Stop(received)
		close(received)
	}
}
