package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollgate/tollgate/internal/format/safetext"
	"github.com/tollgate/tollgate/internal/scan"
)

type scanCommand struct {
	upstream      upstreamFlags
	from, against string
	server        string
	timeout       time.Duration
	policy        policyFile
	pin           bool
	output        output
}

func newScan() *cobra.Command {
	var c scanCommand
	cmd := &cobra.Command{
		Use:   "scan (--upstream URL | --from FILE | -- COMMAND...)",
		Short: "Say how risky a server's tools are, and write a policy to start from",
		Long:  "Say how risky a server's tools are, and write a policy to start from. It lists the tools and calls none.",
		Example: `  tollgate scan --output policy.yaml -- npx @modelcontextprotocol/server-memory
  tollgate scan --upstream https://mcp.example.com/mcp --against record.json`,
		DisableFlagsInUseLine: true,
		RunE:                  c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.from, "from", "", "read a saved tools/list from this `file`, or - for standard input")
	flags.StringVar(&c.server, "server", "", "if --from is an MCP client's settings, start or reach the server with this `name`")
	flags.StringVar(&c.against, "against", "", "list what has changed since this `record`, and exit 1 if anything has")
	positiveVar(flags, &c.timeout, "timeout", time.Minute, "how long the whole scan may take")
	c.upstream.register(flags)
	c.policy.register(flags, "write a policy to this .json or .yaml `file`")
	flags.BoolVar(&c.pin, "pin-schemas", false, "copy each tool's input schema into the policy")
	c.output.register(flags)
	return cmd
}

func (c *scanCommand) run(cmd *cobra.Command, command []string) (err error) {
	syntax := map[string]scan.Syntax{".json": scan.JSON, ".yaml": scan.YAML, ".yml": scan.YAML}[extension(c.policy.path)]
	switch {
	case c.policy.path == "" && c.pin:
		return errors.New("--pin-schemas needs --output")
	case c.policy.path != "" && syntax == nil:
		return errors.New("--output must end in .json, .yaml or .yml")
	}
	if err := c.policy.checkFree(); err != nil { // before the scan, which may be slow
		return err
	}
	var earlier *scan.Record
	if c.against != "" {
		if earlier, err = scan.ReadRecord(c.against); err != nil {
			return err
		}
	}
	record, err := c.scan(cmd, command)
	if err != nil {
		return err
	}
	printNotes(cmd.ErrOrStderr(), record.Notes)
	if syntax != nil {
		if err := c.policy.write(cmd.ErrOrStderr(), func() ([]byte, []string, error) { return record.Policy(syntax, c.pin) }); err != nil {
			return err
		}
	}
	if earlier == nil {
		return c.output.print(cmd.OutOrStdout(), record, func(t *table) { describeRecord(t, record) })
	}
	changes := record.ChangesSince(earlier)
	err = c.output.print(cmd.OutOrStdout(), map[string][]scan.Change{"changes": changes}, func(t *table) { describeChanges(t, changes) })
	return cmp.Or(err, negativeUnless(len(changes) == 0))
}

func (c *scanCommand) scan(cmd *cobra.Command, command []string) (*scan.Record, error) {
	live := len(command) > 0 || c.upstream.url != ""
	named := cmd.Flags().Changed("server") // TOLLGATE_SERVER is the proxy's, and must start no command here
	errNoSettings := errors.New("--server needs --from with an MCP client's settings")
	switch {
	case live == (c.from != ""):
		return nil, errors.New("give one of: a command after --, --upstream URL and --from FILE")
	case live && named:
		return nil, errNoSettings
	case live:
		return c.scanLive(cmd, command, nil)
	}
	record, err := scan.FromFile(c.from)
	settings, isSettings := errors.AsType[*scan.SettingsError](err)
	if !named {
		return record, err
	} else if !isSettings {
		return nil, cmp.Or(err, errNoSettings)
	}
	server, err := settings.Server(c.server)
	if err != nil {
		return nil, err
	}
	c.upstream.url, c.upstream.headers = server.URL, append(server.Headers, c.upstream.headers...)
	return c.scanLive(cmd, server.Command, server.Env)
}

func (c *scanCommand) scanLive(cmd *cobra.Command, command, env []string) (*scan.Record, error) {
	var tail logTail
	server, err := c.upstream.server(cmd, command, 2*c.timeout, slog.New(slog.NewTextHandler(&tail, &slog.HandlerOptions{ReplaceAttr: withoutTime})))
	if err != nil {
		return nil, err
	}
	server.Stderr, server.Env = &tail, env
	ctx, stop := untilSignalled(cmd.Context())
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("the MCP server did not list its tools within %v (--timeout)", c.timeout))
	defer cancel()
	record, err := scan.Live(ctx, server)
	if err != nil {
		tail.show(os.Stderr)
	}
	return record, err
}

func withoutTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey || attr.Key == slog.LevelKey {
		return slog.Attr{}
	}
	return attr
}

// logTail keeps the end of what a server and its connection logged, which may explain a failure.
type logTail struct {
	mu   sync.Mutex
	text []byte
}

func (w *logTail) Write(p []byte) (int, error) {
	const kept = 2000
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p...)
	w.text = w.text[max(len(w.text)-kept, 0):]
	return len(p), nil
}

func (w *logTail) show(out io.Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for line := range strings.Lines(string(w.text)) {
		fmt.Fprintln(out, "|", safetext.Text(strings.TrimRight(line, "\r\n")))
	}
}
