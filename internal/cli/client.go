package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// clientFlags says how to reach a running service.
type clientFlags struct {
	addr    string
	timeout time.Duration
}

func (f *clientFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.addr, "addr", defaultGRPCAddr, "the service's gRPC `address`")
	positiveVar(flags, &f.timeout, "timeout", 30*time.Second, "how long to wait for each answer")
}

// connect hands a connection to use, and words its errors for people.
func (f *clientFlags) connect(use func(*grpc.ClientConn) error) error {
	if strings.HasPrefix(f.addr, "http://") || strings.HasPrefix(f.addr, "https://") {
		return fmt.Errorf("--addr takes the gRPC address without a scheme, such as %s", defaultGRPCAddr)
	}
	conn, err := grpc.NewClient(f.addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(f.intercept))
	if err != nil {
		return fmt.Errorf("--addr: %w", err)
	}
	defer conn.Close()
	return use(conn)
}

func (f *clientFlags) intercept(ctx context.Context, method string, req, resp any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	switch st := status.Convert(invoke(ctx, method, req, resp, conn, opts...)); st.Code() {
	case codes.OK:
		return nil
	case codes.InvalidArgument:
		return errors.New(st.Message())
	default:
		return fmt.Errorf("the call to %s failed (%s): %s", f.addr, st.Code(), st.Message())
	}
}
