package server

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tollgate/tollgate/internal/auth"
	"github.com/tollgate/tollgate/internal/server/wire"
)

// closeAt is the context key for when a connection has grown too old.
type closeAt struct{}

func (s *Server) newHTTP() *http.Server {
	mux, rpcs := s.opsRoutes(), connect.NewServer()
	s.register(budgeted{recovering{connectRegistrar{rpcs}, s}, s, receiveHTTP})
	connecthttp.Mount(mux, rpcs, connecthttp.WithCodecs(wire.Binary, wire.JSON))
	for _, adapter := range adapters {
		if adapter.http != nil {
			adapter.http(mux, s)
		}
	}
	server := s.httpServer(s.retireConnections(s.withConsole(s.admitHTTP(discardUnread(mux)))))
	server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		jitter := rand.N(s.MaxConnectionAge/10 + 1) // so that clients do not all come back at once
		return context.WithValue(ctx, closeAt{}, time.Now().Add(s.MaxConnectionAge-jitter))
	}
	return server
}

func (s *Server) serveHTTP(listener net.Listener) error {
	if s.TLS != nil {
		listener = tls.NewListener(listener, s.TLS)
	}
	return s.http.Serve(listener)
}

func (s *Server) retireConnections(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if at, _ := r.Context().Value(closeAt{}).(time.Time); time.Now().After(at) || s.health.serving.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	}
}

func (s *Server) admitHTTP(next http.Handler) http.HandlerFunc {
	loopbackOnly := auth.IsLoopback(s.HTTPAddr) && s.TLS == nil
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, err := s.admit(r.Context(), r.URL.Path, propagation.HeaderCarrier(r.Header))
		if refusal := auth.RefuseBrowsers(r, loopbackOnly); refusal != nil && s.Tokens == nil {
			err = status.Error(codes.PermissionDenied, refusal.Error())
		}
		if err != nil {
			writeError(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(ctx, exchange{}, exchange{w, r})))
	}
}

func (s *Server) opsRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.Telemetry.Metrics())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.health.ready)
	return mux
}

func (s *Server) httpServer(handler http.Handler) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:   s.recoverHTTP(handler),
		Protocols: &protocols,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: maxStreams * streamWindow, // so that streams which wait never block the others
		},
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
}

// connectRegistrar serves a gRPC service's unary methods over Connect, so that both have one handler.
type connectRegistrar struct{ *connect.Server }

func (r connectRegistrar) RegisterService(service *grpc.ServiceDesc, impl any) {
	for _, method := range service.Methods {
		spec := connect.Spec{StreamType: connect.StreamTypeUnary, Procedure: "/" + service.ServiceName + "/" + method.MethodName}
		r.Register(connect.Method{Spec: spec, Handler: func(ctx context.Context, _ connect.Spec, stream connect.ServerStream) error {
			resp, err := method.Handler(impl, ctx, nil, nil) // budgeted reads the request
			if err != nil {
				return connectError(err)
			}
			return stream.Send(resp)
		}})
	}
}

// connectError relies on gRPC's and Connect's codes having the same numbers.
func connectError(err error) error {
	if st, ok := status.FromError(err); ok {
		return connect.NewError(connect.Code(st.Code()), st.Message())
	}
	return err
}

var errorWriter = connecthttp.NewErrorWriter()

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	_ = errorWriter.Write(w, r, connectError(err))
}
