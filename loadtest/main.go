// Loadtest repeats the experiment that the gateway's design rests on, and measures the gateway beside
// other proxies. docs/load-testing.md is its manual. This package holds only the commands and their flags.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := rootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "loadtest:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "loadtest",
		Short:             "Load tests for the Tandem gateway, all on loopback",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(paperCommand(), peersCommand(), resilienceCommand(), jmeterCommand(), originCommand(), baselineCommand())
	return root
}

// commandLine is this run's command, as a reader of the report would type it.
func commandLine() string {
	return "go run ./loadtest " + strings.Join(os.Args[1:], " ")
}
