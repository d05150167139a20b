package remote

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/health" // to skip replicas that are draining
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/rpc"
)

const (
	serviceConfig = `{"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}`
	maxTries      = 3
	retryPause    = 10 * time.Millisecond
)

func connect(address string, opts *Options) (*grpc.ClientConn, error) {
	if address == "" || strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://") {
		return nil, errors.New("expected HOST:PORT")
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, 2*time.Second
	options := append(rpc.DialOptions(opts.TLS, opts.Token),
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithDisableServiceConfig(), // one from DNS could add retries that are not safe
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
	if !strings.Contains(address, ",") {
		return grpc.NewClient(address, options...)
	}
	var state resolver.State
	for replica := range strings.SplitSeq(address, ",") {
		replica = strings.TrimSpace(replica)
		state.Addresses = append(state.Addresses, resolver.Address{Addr: replica, ServerName: replica})
	}
	list := manual.NewBuilderWithScheme("replicas")
	list.InitialState(state)
	return grpc.NewClient("replicas:///tollgate", append(options, grpc.WithResolvers(list))...)
}

// invoke makes an RPC. One that is safe to repeat gives its first try half of the time, so that a frozen
// replica leaves some for another.
func invoke[Req, Resp any](ctx context.Context, c *Client, method func(context.Context, Req, ...grpc.CallOption) (Resp, error), req Req, repeatable bool) (Resp, error) {
	ctx, cancel := context.WithTimeout(withTrace(ctx), c.opts.Timeout)
	defer cancel()
	for try := 1; ; try++ {
		timeout := c.opts.Timeout
		if repeatable && try == 1 {
			timeout /= 2
		}
		var reached peer.Peer
		attempt, cancel := context.WithTimeout(ctx, timeout)
		resp, err := method(attempt, req, grpc.Peer(&reached))
		cancel()
		switch st := status.Convert(err); st.Code() {
		case codes.InvalidArgument:
			return resp, fmt.Errorf("%w%s", decision.ErrInvalidRequest, strings.TrimPrefix(st.Message(), decision.ErrInvalidRequest.Error()))
		case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled:
			sent := reached.Addr != nil
			if sent && !repeatable || try == maxTries || ctx.Err() != nil {
				return resp, fmt.Errorf("%w: %w", ErrUnreachable, err)
			}
			time.Sleep(retryPause)
		default:
			return resp, err
		}
	}
}

// withTrace sends W3C trace context even where no global propagator was set.
func withTrace(ctx context.Context) context.Context {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	otel.GetTextMapPropagator().Inject(ctx, carrier)
	for key, value := range carrier {
		ctx = metadata.AppendToOutgoingContext(ctx, key, value)
	}
	return ctx
}
