package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollgate/tollgate/internal/server"
)

const (
	defaultGRPCAddr = "127.0.0.1:7470"
	defaultHTTPAddr = "127.0.0.1:7471"
)

type serveCommand struct {
	engine   engineFlags
	security securityFlags
	logs     logFlags
	config   server.Config
}

func newServe() *cobra.Command {
	var c serveCommand
	cmd := &cobra.Command{
		Use:     "serve --policy PATH",
		Short:   "Run the service",
		Example: "  tollgate serve --policy policy.yaml --redis redis://127.0.0.1:6379",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	flags := cmd.Flags()
	c.engine.register(flags)
	c.security.register(flags)
	c.logs.register(flags)
	flags.StringVar(&c.config.GRPCAddr, "grpc-addr", defaultGRPCAddr, "the `address` for gRPC")
	flags.StringVar(&c.config.HTTPAddr, "http-addr", defaultHTTPAddr, "the `address` for JSON over HTTP, probes and metrics")
	flags.StringVar(&c.config.OpsAddr, "ops-addr", "", "also serve probes and metrics on this `address`, without credentials or TLS")
	flags.StringVar(&c.config.Gate.GrantHeader, "grant-header", "", "trust this `header`, which the proxy must set itself, to name the grant")
	flags.StringVar(&c.config.Gate.GrantClaim, "grant-claim", "sub", "the `claim` of a JWT, verified by the proxy, that names the grant")
	flags.IntVar(&c.config.MaxConnections, "max-connections", 2048, "the most connections on each listener")
	positiveVar(flags, &c.config.MaxConnectionAge, "max-connection-age", 5*time.Minute, "make clients connect again after this long, so that new replicas get traffic")
	flags.DurationVar(&c.config.DrainDelay, "drain-delay", 0, "on SIGTERM, keep serving this long after health drops, for load balancers to notice")
	return cmd
}

func (c *serveCommand) run(cmd *cobra.Command, _ []string) error {
	defer runtime.KeepAlive(gcHeadroom(48 << 20))
	ctx, stop := untilSignalled(cmd.Context())
	defer stop()
	var later cleanups
	defer later.run()

	config := &c.config
	config.Log = c.logs.logger()
	if config.MaxConnections < 1 {
		return errors.New("--max-connections must be 1 or more")
	}
	if err := c.security.apply(config, &later); err != nil {
		return err
	}
	if exposed := exposure(config); exposed != "" && c.engine.store.url == "" && c.engine.store.kind == "" {
		return fmt.Errorf("%q is beyond loopback, and without --redis each replica would count alone; give --redis, or --store memory if that is meant", exposed)
	}
	e, err := c.engine.start(ctx, config.Log, &later)
	if err != nil {
		return err
	}
	config.Engine, config.Gate.Decider, config.Telemetry = e.Observer, e.Observer, e.telemetry
	config.Gate.Refused = e.Refused
	config.Reloads, config.Shadow = e.policies, c.engine.options.Shadow
	config.Store, config.StoreLocation = e.store, e.storeLocation
	return server.New(*config).Run(ctx)
}

// gcHeadroom returns memory that is never touched, and so never resident, but counts as live. Our
// own heap is so small that the collector would otherwise run all the time. Unlike a
// high GOGC, this does not multiply a heap that has grown.
func gcHeadroom(size int) []byte {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	return make([]byte, size)
}
