// Package cli is the tollgate command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tollgate/tollgate/internal/app"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/format/safetext"
	"github.com/tollgate/tollgate/internal/version"
)

const (
	exitNegative = 1 // invalid, denied or failed
	exitUsage    = 2 // wrong usage or no connection
)

// reportedError is the exit code of a command that has printed its error or its negative result already.
type reportedError int

func (e reportedError) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

func negativeUnless(ok bool) error {
	if ok {
		return nil
	}
	return reportedError(exitNegative)
}

// refusedError is a negative result that has yet to be printed.
type refusedError string

func (e refusedError) Error() string { return string(e) }

// Main runs the command line and returns the exit code.
func Main() int { return report(os.Stderr, newRoot().Execute()) }

// report prints how a command ended, and returns its exit code.
func report(stderr io.Writer, err error) int {
	if code, ok := errors.AsType[reportedError](err); ok {
		return int(code)
	}
	if problems, ok := errors.AsType[document.Problems](err); ok {
		fmt.Fprintln(stderr, problems)
		return exitNegative
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, app.ErrLogged):
		return exitNegative
	default:
		fmt.Fprintln(stderr, "tollgate:", errorLine(err))
		if _, ok := errors.AsType[refusedError](err); ok {
			return exitNegative
		}
		return exitUsage
	}
}

// errorLine words an error on one line, without passwords.
func errorLine(err error) string {
	line := strings.Join(strings.Fields(err.Error()), " ")
	return safetext.Text(urlPassword.ReplaceAllString(line, "${1}xxxxx@"))
}

// urlPassword finds a password in a URL that was given in the wrong place, and so is being quoted.
var urlPassword = regexp.MustCompile(`(://[^:/\s]*:)\S*@`)

// untilSignalled returns a context that the first SIGINT or SIGTERM ends. A second one ends the process.
func untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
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
	root.AddCommand(newServe(), newValidate(), newCheck(), newTest(), newReplay(), newCounters(), newLog(), newTop(), newApprovals(), newStatus(), newProxy(), newHook(), newGrant(), newScan(), newSuggest(), newVersion())
	return root
}

// readEnvironment fills in the flags that were not given. It leaves them unmarked, so that Changed
// still means "on the command line".
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := envName(flag.Name)
		if value := os.Getenv(name); value != "" && !flag.Changed && flag.Name != "help" && err == nil {
			if err = flag.Value.Set(value); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
	})
	return err
}

func envName(flag string) string {
	return "TOLLGATE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// decidesLocally says whether --policy or --addr is meant. The command line wins over the environment.
func decidesLocally(flags *pflag.FlagSet) (bool, error) {
	policy, addr := flags.Changed("policy"), flags.Changed("addr")
	if !policy && !addr {
		policy, addr = os.Getenv(envName("policy")) != "", os.Getenv(envName("addr")) != ""
	}
	if policy && addr {
		return false, errors.New("give --policy or --addr, not both")
	}
	return policy, nil
}

func newVersion() *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return out.print(cmd.OutOrStdout(), build, func(t *table) {
				t.row(fmt.Sprintf("tollgate %s %s %s", build.Version, build.Go, build.Platform))
			})
		},
	}
	out.register(cmd.Flags())
	return cmd
}
