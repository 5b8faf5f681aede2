package main

import (
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"time"

	"github.com/spf13/cobra"

	"tandem/loadtest/internal/soak"
)

func soakCommand() *cobra.Command {
	var options soak.Options
	cmd := &cobra.Command{
		Use:   "soak",
		Short: "Run the gateway among faults of every kind, and check that nothing is mixed up, lost or leaked",
		Example: "  go run ./loadtest soak --duration 30m\n" +
			"  go run ./loadtest soak --seed 7 --only fused",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(
				among("only", options.Models, soak.Models()),
				within("duration", options.Duration, 10*time.Second, 4*time.Hour),
			); err != nil {
				return err
			}
			if !cmd.Flags().Changed("seed") {
				options.Seed = uint64(rand.Uint32())
			}
			log.SetOutput(io.Discard) // net/http remarks on each connection that is refused before its first request
			return soak.Run(cmd.Context(), options, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Out, "out", "out/soak", "`folder` for configurations and logs")
	flags.StringSliceVar(&options.Models, "only", soak.Models(), "engine models to soak, all at once")
	flags.DurationVar(&options.Duration, "duration", 3*time.Minute, "length of the run")
	flags.Uint64Var(&options.Seed, "seed", 0, "decides the requests and the faults (default: a random one)")
	flags.StringVar(&options.Gateway, "gateway", "", "`path` of the gateway binary (default: build ./cmd/gateway)")
	return cmd
}
