package cli

import (
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tollgate/tollgate/internal/server"
)

const (
	defaultGRPCAddr = "127.0.0.1:7470"
	defaultHTTPAddr = "127.0.0.1:7471"
)

func newServe() *cobra.Command {
	var (
		engine engineFlags
		logs   logFlags
		config server.Config
	)
	cmd := &cobra.Command{
		Use:     "serve --policy PATH",
		Short:   "Run the service",
		Example: "  tollgate serve --policy policy.yaml --redis redis://127.0.0.1:6379",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer runtime.KeepAlive(gcHeadroom())
			config.Log = logs.logger()
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			return engine.run(ctx, config.Log, func(e *runningEngine) error {
				config.Engine, config.Telemetry = e.Observer, e.telemetry
				config.Reloads, config.Shadow = e.policies, engine.options.Shadow
				config.Store, config.StoreLocation = e.store, e.storeLocation
				return server.New(config).Run(ctx)
			})
		},
	}
	flags := cmd.Flags()
	engine.register(flags)
	logs.register(flags)
	flags.StringVar(&config.GRPCAddr, "grpc-addr", defaultGRPCAddr, "the `address` for gRPC")
	flags.StringVar(&config.HTTPAddr, "http-addr", defaultHTTPAddr, "the `address` for JSON over HTTP, probes and metrics")
	return cmd
}

// gcHeadroom returns memory that is never touched, and so never resident, but counts as live. A
// replica's own heap is so small that the collector would otherwise run all the time. Unlike a
// high GOGC, this does not multiply a heap that has grown.
func gcHeadroom() []byte {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	return make([]byte, 48<<20)
}
