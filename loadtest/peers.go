package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"tandem/loadtest/internal/peers"
)

func peersCommand() *cobra.Command {
	var options peers.Options
	cmd := &cobra.Command{
		Use:   "peers",
		Short: "Measure the gateway beside HAProxy, nginx, Caddy and Traefik",
		Example: "  go run ./loadtest peers --out out/peers\n" +
			"  go run ./loadtest peers --workloads keepalive,held --only extended,fused,haproxy,nginx --rounds 5",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(
				among("workloads", options.Workloads, peers.Workloads()),
				among("only", options.Only, peers.Contenders()),
				within("rounds", options.Rounds, 1, 100),
				wholeSeconds("duration", options.Duration, time.Second, 2*time.Minute),
			); err != nil {
				return err
			}
			options.Command = commandLine()
			return peers.Run(cmd.Context(), options, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Out, "out", "out/peers", "`folder` for the report, configurations and logs")
	flags.StringSliceVar(&options.Workloads, "workloads", peers.Workloads(), "workloads to run")
	flags.StringSliceVar(&options.Only, "only", peers.Contenders(), "proxies to measure")
	flags.IntVar(&options.Rounds, "rounds", 3, "how often each proxy runs each workload")
	flags.DurationVar(&options.Duration, "duration", 2*time.Second, "length of each timed run, in whole seconds")
	flags.StringVar(&options.Gateway, "gateway", "", "`path` of the gateway binary (default: build ./cmd/gateway)")
	return cmd
}
