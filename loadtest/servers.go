package main

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/loadtest/internal/baseline"
	"tandem/loadtest/internal/composer"
	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/paper"
)

const originAddress = "127.0.0.1:9000"

func originCommand() *cobra.Command {
	var listen string
	var delay time.Duration
	cmd := &cobra.Command{
		Use:   "origin",
		Short: "Serve the upstream of the test plans (/fast, /large, /slow, /echo, /profile/1) until Ctrl-C",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(loopback("listen", listen), within("delay", delay, 0, time.Hour)); err != nil {
				return err
			}
			server, err := origin.Listen(listen, delay)
			if err != nil {
				return err
			}
			cmd.PrintErrf("origin: listening on http://%s\n", server.Address())
			<-cmd.Context().Done()
			return server.Close()
		},
	}
	cmd.Flags().StringVar(&listen, "listen", originAddress, "loopback `address` to serve")
	cmd.Flags().DurationVar(&delay, "delay", paper.Full().Delay, "time that /slow takes")
	return cmd
}

func baselineCommand() *cobra.Command {
	var config baseline.Config
	cmd := &cobra.Command{
		Use:   "baseline",
		Short: "Serve one of the paper's baseline models as a proxy until Ctrl-C",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(
				among("model", []string{config.Model}, baseline.Models()),
				loopback("listen", config.Listen),
				loopback("upstream", config.Upstream),
				within("threads", config.Threads, 1, maxThreads),
			); err != nil {
				return err
			}
			proxy, err := baseline.Start(config)
			if err != nil {
				return err
			}
			cmd.PrintErrf("%s: listening on http://%s\n", config.Model, proxy.Address())
			<-cmd.Context().Done()
			proxy.Close()
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Model, "model", baseline.MultiReactor, "one of "+strings.Join(baseline.Models(), ", "))
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:8080", "loopback `address` to serve")
	flags.StringVar(&config.Upstream, "upstream", originAddress, "loopback `address` of the upstream")
	flags.IntVar(&config.Threads, "threads", paper.Full().Threads, "handler threads")
	return cmd
}

func errgroupCommand() *cobra.Command {
	var listen, upstream string
	cmd := &cobra.Command{
		Use:   "errgroup",
		Short: "Serve the hand-written composition (/fast/1, /slow/1) in front of the origin until Ctrl-C",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(loopback("listen", listen), loopback("upstream", upstream)); err != nil {
				return err
			}
			server := &http.Server{Addr: listen, Handler: composer.New(upstream), ReadHeaderTimeout: 10 * time.Second}
			defer context.AfterFunc(cmd.Context(), func() { _ = server.Close() })()
			if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8080", "loopback `address` to serve")
	cmd.Flags().StringVar(&upstream, "upstream", originAddress, "loopback `address` of the origin")
	return cmd
}
