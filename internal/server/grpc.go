package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // for clients that compress
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"

	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
)

const (
	// Workers keep their grown stacks between calls. Calls beyond them get a goroutine each.
	streamWorkers = 256
	// A fixed window spares the pings with which gRPC would estimate one.
	flowWindow = 1 << 20
)

func (s *Server) newGRPC(decisions *decisionService, admin *adminService) *grpc.Server {
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.StaticStreamWindowSize(flowWindow),
		grpc.StaticConnWindowSize(flowWindow),
		grpc.ForceServerCodecV2(grpcCodec{encoding.GetCodecV2("proto")}),
		grpc.UnaryInterceptor(s.interceptGRPC),
	)
	tollgatev1.RegisterDecisionServiceServer(server, decisions)
	tollgatev1.RegisterAdminServiceServer(server, admin)
	for service := range server.GetServiceInfo() {
		s.health.SetServingStatus(service, healthv1.HealthCheckResponse_SERVING)
	}
	healthv1.RegisterHealthServer(server, s.health)
	reflection.Register(server)
	return server
}

func (s *Server) interceptGRPC(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	return next(s.Telemetry.Join(ctx, incoming{ctx}), req)
}

// incoming reads a call's metadata without copying all of it.
type incoming struct{ ctx context.Context }

func (in incoming) Get(key string) string {
	if values := metadata.ValueFromIncomingContext(in.ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

func (incoming) Set(string, string) {}
func (incoming) Keys() []string     { return nil }
