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
	root.AddCommand(paperCommand(), peersCommand(), resilienceCommand(), soakCommand(), jmeterCommand(), originCommand(), baselineCommand(), errgroupCommand())
	return root
}

// commandLine is this run's command, as a reader of the report would type it.
func commandLine() string {
	return "go run ./loadtest " + strings.Join(withoutPaths(os.Args[1:]), " ")
}

// withoutPaths keeps this machine's folders out of a report.
func withoutPaths(args []string) []string {
	var kept []string
	for i := 0; i < len(args); i++ {
		flag, _, joined := strings.Cut(args[i], "=")
		standIn, isPath := map[string]string{"--out": "DIR", "--gateway": "PATH"}[flag]
		if !isPath {
			kept = append(kept, args[i])
			continue
		}
		if kept = append(kept, flag, standIn); !joined {
			i++
		}
	}
	return kept
}
