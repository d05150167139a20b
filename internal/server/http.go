package server

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc/status"

	"github.com/tollgate/tollgate/gen/tollgate/v1/tollgatev1connect"
	"github.com/tollgate/tollgate/internal/wire"
)

func (s *Server) newHTTP(decisions *decisionService, admin *adminService) *http.Server {
	rpcs := connect.NewServer(translateErrors)
	tollgatev1connect.RegisterDecisionServiceHandler(rpcs, decisions)
	tollgatev1connect.RegisterAdminServiceHandler(rpcs, admin)

	mux := http.NewServeMux()
	connecthttp.Mount(mux, rpcs, connecthttp.WithReadMaxBytes(maxMessage), connecthttp.WithCodecs(
		connectCodec{connectproto.NewBinaryCodec(), wire.Unmarshal}, connectCodec{connectproto.NewJSONCodec(), wire.UnmarshalJSON}))
	mux.Handle("GET /metrics", s.Telemetry.Metrics())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.health.ready)

	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mux.ServeHTTP(w, r.WithContext(s.Telemetry.Join(r.Context(), propagation.HeaderCarrier(r.Header))))
		}),
		Protocols:         &protocols,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
}

// translateErrors lets one set of handlers serve both stacks. Their codes have the same numbers.
func translateErrors(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		err := next(ctx, spec, stream)
		if st, ok := status.FromError(err); ok && err != nil {
			return connect.NewError(connect.Code(st.Code()), st.Message())
		}
		return err
	}
}
