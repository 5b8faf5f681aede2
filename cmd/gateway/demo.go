package main

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/spf13/cobra"

	"tandem/internal/config"
	"tandem/internal/demo"
	"tandem/internal/server"
)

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
