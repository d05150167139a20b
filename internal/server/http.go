package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc/status"

	"github.com/tollgate/tollgate/gen/tollgate/v1/tollgatev1connect"
	"github.com/tollgate/tollgate/internal/adapter/forwardauth"
	"github.com/tollgate/tollgate/internal/auth"
	"github.com/tollgate/tollgate/internal/server/wire"
)

// retireAt is the context key for when a connection has grown too old.
type retireAt struct{}

func (s *Server) newHTTP(decisions *decisionService, admin *adminService) *http.Server {
	rpcs := connect.NewServer(translateErrors)
	tollgatev1connect.RegisterDecisionServiceHandler(rpcs, decisions)
	tollgatev1connect.RegisterAdminServiceHandler(rpcs, admin)
	mux := s.opsRoutes()
	forwardauth.Mount(mux, &s.Gate)
	connecthttp.Mount(mux, rpcs, connecthttp.WithReadMaxBytes(maxMessage), connecthttp.WithCodecs(
		connectCodec{connectproto.NewBinaryCodec(), wire.Unmarshal}, connectCodec{connectproto.NewJSONCodec(), wire.UnmarshalJSON}))

	server := s.httpServer(s.admit(mux))
	server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		jitter := rand.N(s.MaxConnectionAge/10 + 1) // so that clients do not all come back at once
		return context.WithValue(ctx, retireAt{}, time.Now().Add(s.MaxConnectionAge-jitter))
	}
	return server
}

func (s *Server) serveHTTP(listener net.Listener) error {
	if s.TLS != nil {
		listener = tls.NewListener(listener, s.TLS)
	}
	return s.http.Serve(listener)
}

// admit is what every request on the HTTP listener goes through before its body is read.
func (s *Server) admit(next http.Handler) http.Handler {
	loopbackOnly, errorWriter := auth.IsLoopback(s.HTTPAddr) && s.TLS == nil, connecthttp.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		if at, _ := ctx.Value(retireAt{}).(time.Time); time.Now().After(at) || s.health.serving.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		var err error
		if roles := rolesFor(r.URL.Path); s.Guard.Tokens == nil {
			err = auth.RefuseBrowsers(r, loopbackOnly)
		} else if roles != nil {
			ctx, err = s.Guard.Authorize(ctx, credentialsOf(r), roles...)
		}
		if err != nil {
			_ = errorWriter.Write(w, r, connectError(refusal(err)))
			return
		}
		next.ServeHTTP(w, r.WithContext(s.Telemetry.Join(ctx, propagation.HeaderCarrier(r.Header))))
	})
}

func credentialsOf(r *http.Request) string {
	if !strings.HasPrefix(r.URL.Path, forwardauth.Path) {
		return r.Header.Get("Authorization")
	}
	token := r.Header.Get(forwardauth.TokenHeader)
	return "Bearer " + cmp.Or(auth.Bearer(token), token)
}

func (s *Server) opsRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.Telemetry.Metrics())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.health.ready)
	return mux
}

func (s *Server) newOps() *http.Server { return s.httpServer(s.opsRoutes()) }

func (s *Server) httpServer(handler http.Handler) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           handler,
		Protocols:         &protocols,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: maxStreams},
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
}

// translateErrors lets one set of handlers serve both stacks.
func translateErrors(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		err := next(ctx, spec, stream)
		if st, ok := status.FromError(err); ok && err != nil {
			return connectError(st)
		}
		return err
	}
}

// connectError relies on the two stacks' codes having the same numbers.
func connectError(st *status.Status) error {
	return connect.NewError(connect.Code(st.Code()), st.Message())
}
