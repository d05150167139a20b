package server

import (
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/adapter/forwardauth"
	"github.com/tollgate/tollgate/internal/auth"
)

var (
	checkers  = []auth.Role{auth.Check}
	admins    = []auth.Role{auth.Admin}
	approvers = []auth.Role{auth.Approver}
	anyToken  = []auth.Role{auth.Check, auth.Approver}
)

// rolesFor returns the roles that may call a gRPC method or an HTTP path; none if it is open.
// Whatever is not listed is for admins.
func rolesFor(path string) []auth.Role {
	switch under := func(prefix string) bool { return strings.HasPrefix(path, prefix) }; {
	case under("/tollgate.v1.DecisionService/"), under(forwardauth.Path), isForeign(path):
		return checkers
	case path == tollgatev1.AdminService_ListApprovals_FullMethodName, path == tollgatev1.AdminService_ResolveApproval_FullMethodName:
		return approvers
	case under("/grpc.health.v1.Health/"), path == "/healthz", path == "/readyz":
		return nil
	case under("/grpc.reflection."), path == "/metrics", path == tollgatev1.AdminService_GetStatus_FullMethodName:
		return anyToken
	default:
		return admins
	}
}

// isForeign reports whether a method or a message belongs to another project's protocol.
func isForeign(name string) bool {
	name = strings.TrimPrefix(name, "/")
	return strings.HasPrefix(name, "envoy.service.") || strings.HasPrefix(name, "agentgateway.")
}

func refusal(err error) *status.Status {
	if errors.Is(err, auth.ErrUnauthenticated) {
		return status.New(codes.Unauthenticated, err.Error())
	}
	return status.New(codes.PermissionDenied, err.Error())
}
