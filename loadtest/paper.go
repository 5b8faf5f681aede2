package main

import (
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"tandem/loadtest/internal/jmeter"
	"tandem/loadtest/internal/paper"
)

//go:embed plans/paper.jmx
var paperPlan []byte

const maxThreads, maxUsers = 5000, 5000

func paperCommand() *cobra.Command {
	options := paper.Options{Plan: paperPlan}
	var quick bool
	cmd := &cobra.Command{
		Use:   "paper",
		Short: "Repeat the paper's experiment: five thread models under JMeter, in front of a slow upstream",
		Example: "  go run ./loadtest paper --quick --out out/paper\n" +
			"  go run ./loadtest paper --models multi-reactor,extended --parallel 6",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if quick {
				short := paper.Quick()
				unlessGiven := func(flag string, value *time.Duration, preset time.Duration) {
					if !cmd.Flags().Changed(flag) {
						*value = preset
					}
				}
				unlessGiven("duration", &options.Duration, short.Duration)
				unlessGiven("ramp-up", &options.RampUp, short.RampUp)
				unlessGiven("delay", &options.Delay, short.Delay)
				unlessGiven("timeout", &options.Timeout, short.Timeout)
			}
			if err := checkPaper(options); err != nil {
				return err
			}
			options.Command = commandLine()
			return paper.Run(cmd.Context(), options, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags, full := cmd.Flags(), paper.Full()
	flags.StringVar(&options.Out, "out", "out/paper", "`folder` for the report, JMeter's results and logs")
	flags.BoolVar(&quick, "quick", false, "15 s runs with a tenth of the delay and timeout")
	flags.StringSliceVar(&options.Models, "models", paper.Models(), "thread models to run")
	flags.IntSliceVar(&options.Users, "users", []int{100, 200, 500}, "numbers of JMeter users")
	flags.IntVar(&options.Parallel, "parallel", 1, "runs at once, each with its own upstream, proxy and JMeter")
	flags.DurationVar(&options.Duration, "duration", full.Duration, "length of each run, in whole seconds")
	flags.DurationVar(&options.RampUp, "ramp-up", full.RampUp, "time over which the users start, in whole seconds")
	flags.DurationVar(&options.Delay, "delay", full.Delay, "time that the upstream takes")
	flags.DurationVar(&options.Timeout, "timeout", full.Timeout, "time after which a user gives up")
	flags.IntVar(&options.Threads, "threads", full.Threads, "handler threads of a baseline model")
	flags.StringVar(&options.Gateway, "gateway", "", "`path` of the gateway binary (default: build ./cmd/gateway)")
	return cmd
}

func checkPaper(o paper.Options) error {
	err := errors.Join(
		among("models", o.Models, paper.Models()),
		within("parallel", o.Parallel, 1, 32),
		within("threads", o.Threads, 1, maxThreads),
		within("delay", o.Delay, 100*time.Millisecond, 2*time.Minute),
		within("timeout", o.Timeout, 100*time.Millisecond, 10*time.Minute),
		wholeSeconds("duration", o.Duration, time.Second, 4*time.Hour),
		wholeSeconds("ramp-up", o.RampUp, 0, 10*time.Minute),
	)
	for _, users := range o.Users {
		err = errors.Join(err, within("users", users, 1, maxUsers))
	}
	if least := 2*o.Timeout + o.Delay; err == nil && o.Duration < least {
		return fmt.Errorf("--duration is %s; a sustained rate needs at least %s, which is twice --timeout and one --delay", o.Duration, least)
	}
	return err
}

func jmeterCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "jmeter",
		Short:   "Assemble Apache JMeter into the user's cache folder with Maven, and print its home",
		Example: `  export JMETER_HOME="$(go run ./loadtest jmeter)"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := jmeter.Assemble(cmd.Context(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if _, err := jmeter.InHome(cmd.Context(), home); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), home)
			return err
		},
	}
}
