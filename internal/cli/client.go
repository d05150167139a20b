package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tollgate/tollgate/internal/app/certs"
	"github.com/tollgate/tollgate/internal/rpc"
)

// clientFlags says how to reach a running service.
type clientFlags struct {
	addr             string
	timeout          time.Duration
	token, tokenFile string
	useTLS           bool
	tls              certs.Files
}

func (f *clientFlags) register(flags *pflag.FlagSet) { f.registerWithTimeout(flags, 30*time.Second) }

func (f *clientFlags) registerWithTimeout(flags *pflag.FlagSet, timeout time.Duration) {
	flags.StringVar(&f.addr, "addr", defaultGRPCAddr, "the service's gRPC `address`")
	positiveVar(flags, &f.timeout, "timeout", timeout, "how long to wait for each answer from the service")
	flags.StringVar(&f.token, "token", "", "the bearer token; TOLLGATE_TOKEN keeps it off the command line")
	flags.StringVar(&f.tokenFile, "token-file", "", "read the bearer token from this `file`")
	flags.BoolVar(&f.useTLS, "tls", false, "use TLS with the system's CAs")
	flags.StringVar(&f.tls.CA, "tls-ca", "", "use TLS, and trust the CA in this PEM `file`")
	flags.StringVar(&f.tls.Cert, "tls-cert", "", "use TLS, and present the certificate in this PEM `file`")
	flags.StringVar(&f.tls.Key, "tls-key", "", "that certificate's key `file`")
}

// credentials returns the TLS configuration, which is nil for plain text, and the current token.
func (f *clientFlags) credentials(log *slog.Logger, later *cleanups) (config *tls.Config, token func() string, err error) {
	if strings.HasPrefix(f.addr, "http://") || strings.HasPrefix(f.addr, "https://") {
		return nil, nil, fmt.Errorf("--addr takes the gRPC address without a scheme, such as %s", defaultGRPCAddr)
	}
	if err := bothOrNeither("--tls-cert", "--tls-key", f.tls); err != nil {
		return nil, nil, err
	}
	if f.useTLS || f.tls != (certs.Files{}) {
		material, err := f.tls.Watch("certificates", log)
		if err != nil {
			return nil, nil, err
		}
		config = certs.Client(follow(material, later))
	}
	switch {
	case f.token != "" && f.tokenFile != "":
		return nil, nil, errors.New("give --token or --token-file, not both")
	case f.tokenFile != "":
		token, err = followSecret("token", f.tokenFile, log, later)
		return config, token, err
	default:
		return config, func() string { return f.token }, nil
	}
}

// connect hands a connection to use, and words its errors for people.
func (f *clientFlags) connect(use func(*grpc.ClientConn) error) error {
	var later cleanups
	defer later.run()
	config, token, err := f.credentials(slog.New(slog.DiscardHandler), &later)
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient(f.addr, append(rpc.DialOptions(config, token), grpc.WithUnaryInterceptor(f.intercept))...)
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
	case codes.NotFound, codes.FailedPrecondition:
		return refusedError(st.Message())
	case codes.Unauthenticated:
		return fmt.Errorf("%s; give --token-file or TOLLGATE_TOKEN", st.Message())
	case codes.PermissionDenied:
		return errors.New(st.Message())
	default:
		return fmt.Errorf("the call to %s failed (%s): %s", f.addr, st.Code(), st.Message())
	}
}
