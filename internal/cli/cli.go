// Package cli is the tollgate command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tollgate/tollgate/internal/document"
	"github.com/tollgate/tollgate/internal/plain"
	"github.com/tollgate/tollgate/internal/version"
)

const (
	exitNegative = 1 // invalid, denied or failed
	exitUsage    = 2 // wrong usage or no connection
)

// errNegative ends a command that has printed its negative result already.
var errNegative = errors.New("negative result")

// Main runs the command line and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	err := newRoot().ExecuteContext(ctx)
	if problems, ok := errors.AsType[document.Problems](err); ok {
		fmt.Fprintln(os.Stderr, problems)
		return exitNegative
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errNegative):
		return exitNegative
	default:
		fmt.Fprintln(os.Stderr, "tollgate:", plain.Text(strings.Join(strings.Fields(err.Error()), " ")))
		return exitUsage
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "tollgate",
		Short: "Decide whether AI agents' MCP tool calls may run",
		Long: `Tollgate decides whether AI agents' MCP tool calls may run.

Every flag also reads TOLLGATE_<FLAG>, such as TOLLGATE_REDIS for --redis.
Exit codes: 0 success; 1 invalid, denied or failed; 2 wrong usage or no connection.`,
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newServe(), newCheck(), newCounters(), newStatus())
	return root
}

// readEnvironment fills in the flags that were not given. It leaves them unmarked, so that Changed
// still means "on the command line".
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "TOLLGATE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed && flag.Name != "help" && err == nil {
			if err = flag.Value.Set(value); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
	})
	return err
}
