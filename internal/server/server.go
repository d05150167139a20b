// Package server serves the engine over gRPC and HTTP.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/reload"
	"github.com/tollgate/tollgate/internal/telemetry"
)

const (
	// maxMessage is far above the limit on arguments, even when they are escaped, so that oversize
	// ones get a denial rather than a transport error, on which proxies may fail open.
	maxMessage   = 64 << 20
	drainTimeout = 5 * time.Second
)

// Config is what a server needs.
type Config struct {
	GRPCAddr, HTTPAddr string

	Engine        *telemetry.Observer
	Reloads       *reload.Watcher[*decision.Policies]
	Shadow        bool
	Store         counters.Store
	StoreLocation string
	Telemetry     *telemetry.Telemetry
	Log           *slog.Logger
}

// Server is one replica.
type Server struct {
	Config
	health *healthService
	grpc   *grpc.Server
	http   *http.Server
}

// New returns a server that does not listen yet.
func New(config Config) *Server {
	s := &Server{Config: config, health: newHealthService()}
	decisions, admin := &decisionService{Config: &s.Config}, &adminService{Config: &s.Config, started: time.Now()}
	s.grpc, s.http = s.newGRPC(decisions, admin), s.newHTTP(decisions, admin)
	return s
}

// Run serves until ctx ends, then lets the calls under way finish.
func (s *Server) Run(ctx context.Context) error {
	grpcListener, err := listen(ctx, "--grpc-addr", s.GRPCAddr)
	if err != nil {
		return err
	}
	defer grpcListener.Close()
	httpListener, err := listen(ctx, "--http-addr", s.HTTPAddr)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return except(s.grpc.Serve(grpcListener), grpc.ErrServerStopped) })
	group.Go(func() error { return except(s.http.Serve(httpListener), http.ErrServerClosed) })
	s.Log.Info("serving", "grpc", grpcListener.Addr().String(), "http", httpListener.Addr().String(), "store", s.StoreLocation)
	<-ctx.Done()
	s.drain(context.WithoutCancel(ctx))
	return group.Wait()
}

func listen(ctx context.Context, flag, addr string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%s): %w", addr, flag, err)
	}
	return listener, nil
}

func except(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

func (s *Server) drain(ctx context.Context) {
	s.Log.Info("stopping")
	s.health.drop()
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.grpc.Stop)()

	var group errgroup.Group
	group.Go(func() error { return s.http.Shutdown(ctx) })
	s.grpc.GracefulStop()
	if group.Wait() != nil {
		_ = s.http.Close()
	}
}
