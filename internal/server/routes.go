package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/adapter/agentgateway"
	"github.com/tollgate/tollgate/internal/adapter/envoy"
	"github.com/tollgate/tollgate/internal/adapter/forwardauth"
	"github.com/tollgate/tollgate/internal/auth"
)

// route is some gRPC methods or HTTP paths, and who may call them.
type route struct {
	paths       []string    // one that ends in a slash or a dot is a prefix
	roles       []auth.Role // any one will do; with none, no token is needed
	tokenHeader string      // where the token is, if Authorization is the agent's

	// An adapter has one of these.
	grpc func(grpc.ServiceRegistrar, *Server)
	http func(*http.ServeMux, *Server)
}

var checkers = []auth.Role{auth.Check}

// adapters is other people's protocols. A new one is a package and a row.
var adapters = []route{
	{paths: []string{"/envoy.service."}, roles: checkers, grpc: func(r grpc.ServiceRegistrar, s *Server) { envoy.Register(r, &s.Gate, s.Limiter) }},
	{paths: []string{envoy.JSONPath}, roles: checkers, http: func(mux *http.ServeMux, s *Server) { envoy.Mount(mux, &s.Gate, s.Limiter, s.budget) }},
	{paths: []string{"/healthcheck"}, http: func(mux *http.ServeMux, s *Server) { mux.HandleFunc("GET /healthcheck", s.health.healthcheck) }},
	{paths: []string{"/agentgateway."}, roles: checkers, grpc: func(r grpc.ServiceRegistrar, s *Server) { agentgateway.Register(r, &s.Gate) }},
	{
		paths: []string{forwardauth.Path, forwardauth.Path + "/"}, roles: checkers, tokenHeader: forwardauth.TokenHeader,
		http: func(mux *http.ServeMux, s *Server) { forwardauth.Mount(mux, &s.Gate, s.budget) },
	},
}

var routes = append([]route{
	{paths: []string{"/tollgate.v1.DecisionService/"}, roles: checkers},
	{paths: []string{tollgatev1.AdminService_ResolveApproval_FullMethodName}, roles: []auth.Role{auth.Approver}},
	{paths: []string{tollgatev1.AdminService_ListApprovals_FullMethodName}, roles: []auth.Role{auth.Approver, auth.Viewer}},
	{paths: []string{
		tollgatev1.AdminService_ListCounters_FullMethodName, tollgatev1.AdminService_ListDecisions_FullMethodName, tollgatev1.AdminService_GetTraffic_FullMethodName,
	}, roles: []auth.Role{auth.Viewer}},
	{paths: []string{tollgatev1.AdminService_GetStatus_FullMethodName, "/grpc.reflection.", "/metrics"}, roles: []auth.Role{auth.Check, auth.Approver, auth.Viewer}},
	{paths: []string{"/grpc.health.v1.Health/", "/healthz", "/readyz"}},
}, adapters...)

// admit is what every call goes through, on its headers alone, before any of its body is read.
func (s *Server) admit(ctx context.Context, path string, headers propagation.TextMapCarrier) (context.Context, error) {
	if s.Tokens == nil {
		return s.Telemetry.Join(ctx, headers), nil
	}
	r := route{roles: []auth.Role{auth.Admin}} // for whatever is not listed
	if i := slices.IndexFunc(routes, func(r route) bool { return r.matches(path) }); i >= 0 {
		r = routes[i]
	}
	token := auth.Bearer(headers.Get("authorization"))
	if r.tokenHeader != "" {
		value := headers.Get(r.tokenHeader)
		token = cmp.Or(auth.Bearer(value), value)
	}
	ctx, err := s.Tokens().Authorize(ctx, token, r.roles...)
	if errors.Is(err, auth.ErrUnauthenticated) {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	} else if err != nil {
		return nil, status.Error(codes.PermissionDenied, err.Error())
	}
	return s.Telemetry.Join(ctx, headers), nil
}

func (r route) matches(path string) bool {
	return slices.ContainsFunc(r.paths, func(p string) bool {
		rest, found := strings.CutPrefix(path, p)
		return found && (rest == "" || strings.HasSuffix(p, "/") || strings.HasSuffix(p, "."))
	})
}

func isAdapter(path string) bool {
	return slices.ContainsFunc(adapters, func(r route) bool { return r.matches(path) })
}
