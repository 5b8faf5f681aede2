package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"tandem/loadtest/internal/resilience"
)

func resilienceCommand() *cobra.Command {
	var options resilience.Options
	cmd := &cobra.Command{
		Use:   "resilience",
		Short: "Put the gateway, HAProxy and nginx in front of flooded, slowing and dying upstreams",
		Example: "  go run ./loadtest resilience --out out/resilience\n" +
			"  go run ./loadtest resilience --scenarios overload --only extended,haproxy --duration 1m",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(
				among("scenarios", options.Scenarios, resilience.Scenarios()),
				among("only", options.Only, resilience.Contenders()),
				within("duration", options.Duration, time.Second, 10*time.Minute),
			); err != nil {
				return err
			}
			options.Command = commandLine()
			return resilience.Run(cmd.Context(), options, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Out, "out", "out/resilience", "`folder` for the report, configurations and logs")
	flags.StringSliceVar(&options.Scenarios, "scenarios", resilience.Scenarios(), "scenarios to run")
	flags.StringSliceVar(&options.Only, "only", resilience.Contenders(), "proxies to measure")
	flags.DurationVar(&options.Duration, "duration", 10*time.Second, "measured length of each run")
	flags.StringVar(&options.Gateway, "gateway", "", "`path` of the gateway binary (default: build ./cmd/gateway)")
	return cmd
}
