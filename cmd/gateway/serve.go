package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"tandem/internal/config"
	"tandem/internal/demo"
	"tandem/internal/server"
	"tandem/internal/telemetry"
)

func runCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "run --config FILE",
		Short: "Serve a configuration file",
		Long:  "Serve a configuration file. SIGTERM or SIGINT drains; a second one cuts the drain short.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, _, err := load(path, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return serve(cfg, nil)
		},
	}
	configFlag(cmd, &path)
	return cmd
}

func proxyCommand() *cobra.Command {
	var to, listen string
	model := modelFlag(config.ModelExtended)
	cmd := &cobra.Command{
		Use:     "proxy --to URL",
		Short:   "Send every request to one upstream",
		Example: "  gateway proxy --to http://localhost:3000 --listen :8080",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if to == "" {
				return errors.New("--to is required, as in: gateway proxy --to http://localhost:3000")
			}
			cfg, problems := config.Proxy(listen, to)
			if problems.HasErrors() {
				return fmt.Errorf("%s: %s", problems[0].Pos.File, problems[0].Message)
			}
			cfg.Engine.Model = config.Model(model)
			return serve(cfg, nil)
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the upstream's `URL`: http://host:port or unix:///path/to.sock")
	cmd.Flags().StringVar(&listen, "listen", ":8080", "the `address` to listen on")
	cmd.Flags().Var(&model, "model", "the engine model: extended or fused")
	return cmd
}

func demoCommand() *cobra.Command {
	var listen string
	model := modelFlag(config.ModelExtended)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the gateway in front of built-in fast, slow, flaky and streaming upstreams",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			upstreams, err := demo.Start()
			if err != nil {
				return err
			}
			defer upstreams.Close()
			serveOn := func(address string) error {
				cfg, problems := config.Parse("demo", upstreams.Config(address))
				if problems.HasErrors() {
					return fmt.Errorf("--listen: %s", problems[0].Message)
				}
				cfg.Engine.Model = config.Model(model)
				return serve(cfg, func(s *server.Server, console io.Writer) {
					fmt.Fprint(console, demo.Tour("http://"+s.Addresses()[0].String()))
				})
			}
			err = serveOn(listen)
			if errors.Is(err, syscall.EADDRINUSE) && !cmd.Flags().Changed("listen") {
				return serveOn("127.0.0.1:0")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8080", "the `address` to listen on; if the default is taken, a free port is used")
	cmd.Flags().Var(&model, "model", "the engine model: extended or fused")
	return cmd
}

type modelFlag config.Model

func (m *modelFlag) String() string { return string(*m) }
func (m *modelFlag) Type() string   { return "model" }

func (m *modelFlag) Set(text string) error {
	if model := config.Model(text); model != config.ModelExtended && model != config.ModelFused {
		return errors.New("the models are extended and fused")
	}
	*m = modelFlag(text)
	return nil
}

// serve runs the gateway until a signal has drained it. started may be nil.
func serve(cfg *config.Config, started func(s *server.Server, console io.Writer)) error {
	// A log reader that goes away costs lines, not the process.
	signal.Ignore(syscall.SIGPIPE)
	stop := make(chan os.Signal, 2)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	defer signal.Stop(stop)

	// Reactors report through slog, so it must not wait for standard error.
	console := telemetry.NewQueue(os.Stderr, func(lines int) {
		slog.Warn(fmt.Sprintf("dropped %d messages: standard error is not being read fast enough", lines))
	})
	defer console.Close()
	slog.SetDefault(slog.New(telemetry.Console{Out: console}))

	s, err := server.Start(cfg, os.Stdout)
	if err != nil {
		return err
	}
	if started != nil {
		started(s, console)
	}
	<-stop
	patience, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	go func() {
		<-stop
		giveUp()
	}()
	s.Shutdown(patience)
	return nil
}
