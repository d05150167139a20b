package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollgate/tollgate/internal/adapter/proxy"
	"github.com/tollgate/tollgate/internal/app/certs"
	"github.com/tollgate/tollgate/internal/auth"
	"github.com/tollgate/tollgate/internal/format/humanize"
	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/policy"
	"github.com/tollgate/tollgate/internal/server"
)

type proxyCommand struct {
	proxy    proxy.Proxy
	upstream upstreamFlags
	timeout  time.Duration
	engine   engineFlags
	client   clientFlags
	logs     logFlags

	listen    string
	listenTLS certs.Files
	insecure  bool
}

func newProxy() *cobra.Command {
	var c proxyCommand
	cmd := &cobra.Command{
		Use:   "proxy (--policy PATH | --addr ADDRESS) (--grant GRANT | --listen ADDRESS) (--upstream URL | -- COMMAND...)",
		Short: "Check an MCP client's calls before they reach the server",
		Long: `Check an MCP client's calls before they reach the server. The client speaks stdio or, with
--listen, Streamable HTTP. Decisions come from --policy, or from the service at --addr.`,
		Example: `  tollgate proxy --policy policy.yaml --grant laptop -- npx @modelcontextprotocol/server-filesystem /srv
  tollgate proxy --policy policies/ --listen 127.0.0.1:7472 --upstream https://mcp.example.com/mcp`,
		DisableFlagsInUseLine: true,
		RunE:                  c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.proxy.Grant, "grant", "", "who the client is; with --listen, leave it out to go by bearer tokens")
	flags.StringVar(&c.proxy.Server, "server", "", "the server's `name` in grants.yaml and counters")
	flags.StringVar(&c.listen, "listen", "", "serve Streamable HTTP on this `address`, in place of stdio")
	flags.StringVar(&c.listenTLS.Cert, "listen-cert", "", "serve TLS with the certificate in this PEM `file`")
	flags.StringVar(&c.listenTLS.Key, "listen-key", "", "that certificate's key `file`")
	flags.BoolVar(&c.insecure, "insecure", false, "allow --listen beyond loopback with --grant, and so without tokens")
	positiveVar(flags, &c.timeout, "upstream-timeout", 5*time.Minute, "fail a request after this long without a response or progress")
	flags.DurationVar(&c.proxy.ApprovalWait, "approval-wait", 0, "hold a call that needs approval for up to this long, and run it once approved")
	c.upstream.register(flags)
	c.engine.register(flags)
	c.client.registerWithTimeout(flags, time.Second)
	c.logs.register(flags)
	return cmd
}

func (c *proxyCommand) run(cmd *cobra.Command, command []string) (err error) {
	defer runtime.KeepAlive(gcHeadroom(16 << 20))
	ctx, stop := untilSignalled(cmd.Context())
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP) // a client or terminal that has gone must not cost the clean-up
	var later cleanups
	defer later.run()

	p := &c.proxy
	p.Log, p.Gate = c.logs.logger(), new(mcp.Gate)
	if err := c.checkFlags(); err != nil {
		return err
	}
	if p.Upstream, err = c.upstream.server(cmd, command, c.timeout, p.Log); err != nil {
		return err
	}
	if p.Gate.Decider, err = c.decider(ctx, cmd, &later); err != nil {
		return err
	}
	if c.listen != "" {
		return c.serveHTTP(ctx, &later)
	}
	if err := p.ServeStdio(ctx, os.Stdin, os.Stdout); err != nil {
		p.Log.Error("the proxy stops", "error", err)
		return errNegative
	}
	return nil
}

func (c *proxyCommand) checkFlags() error {
	switch grant := c.proxy.Grant; {
	case c.listen == "" && grant == "":
		return errors.New("give --grant for a client on stdio, or --listen")
	case c.listen == "" && c.engine.records.decisionLog == standardOutput:
		return errors.New("standard output is the client's; give --decision-log a file")
	case c.proxy.ApprovalWait < 0:
		return errors.New("--approval-wait is negative")
	case len(grant) > policy.MaxName || len(c.proxy.Server) > policy.MaxName:
		return fmt.Errorf("--grant and --server have at most %d bytes", policy.MaxName)
	case c.listen != "" && grant != "" && !auth.IsLoopback(c.listen) && !c.insecure:
		return fmt.Errorf("%q is beyond loopback, where anyone could call as %q; leave out --grant to require tokens, or give --insecure", c.listen, grant)
	default:
		return bothOrNeither("--listen-cert", "--listen-key", c.listenTLS)
	}
}

func (c *proxyCommand) decider(ctx context.Context, cmd *cobra.Command, later *cleanups) (mcp.Decider, error) {
	local, err := decidesLocally(cmd.Flags())
	if err != nil {
		return nil, err
	}
	if !local {
		if !cmd.Flags().Changed("addr") && os.Getenv(envName("addr")) == "" {
			return nil, errors.New("give --policy to decide here, or --addr to ask a service")
		}
		if flag := c.engine.given(cmd.Flags()); flag != "" {
			return nil, fmt.Errorf("--%s does nothing with --addr; give it to the service", flag)
		}
		return c.client.decider(c.proxy.Log, later)
	}

	e, err := c.engine.start(ctx, c.proxy.Log, later)
	if err != nil {
		return nil, err
	}
	set, _ := policy.Load(c.engine.policy)
	if set != nil && c.proxy.Grant == "" && !set.HasTokens() {
		return nil, errors.New("--listen needs a policy folder whose grants.yaml has tokens (see tollgate grant new), or else --grant")
	}
	if set != nil && c.engine.store.url == "" && set.LongestWindow() > time.Hour {
		c.proxy.Log.Warn("counters are in memory, so usage will not survive a restart, and MCP clients restart their proxies; give --redis or --addr",
			"longest_window", humanize.Window(set.LongestWindow()))
	}
	if c.engine.store.url == "" && (set != nil && set.HasApprovals() || c.proxy.ApprovalWait > 0) {
		c.proxy.Log.Warn("nobody can approve calls, because approvals are in this process's memory; give --redis or --addr")
		c.proxy.ApprovalWait = 0
	}
	c.proxy.Gate.Refused = e.Refused
	return e.Observer, nil
}

func (c *proxyCommand) serveHTTP(ctx context.Context, later *cleanups) error {
	log := c.proxy.Log
	listener, err := server.Listen(ctx, "--listen", c.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	if c.listenTLS.Cert != "" {
		material, err := c.listenTLS.Watch("certificates", log)
		if err != nil {
			return err
		}
		listener = tls.NewListener(listener, certs.Server(follow(material, later)))
	} else if !auth.IsLoopback(c.listen) {
		log.Warn("calls and tokens cross the network in the clear; give --listen-cert unless something else encrypts it")
	}
	log.Info("serving", slog.String("http", listener.Addr().String()))
	return c.proxy.Serve(ctx, listener)
}
