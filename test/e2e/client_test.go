package e2e

import (
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/rpctest"
)

const (
	allowed          = pb.Reason_REASON_UNSPECIFIED
	noPolicy         = pb.Reason_REASON_NO_POLICY
	hidden           = pb.Reason_REASON_HIDDEN
	notListed        = pb.Reason_REASON_NOT_LISTED
	invalidArguments = pb.Reason_REASON_INVALID_ARGUMENTS
	rateLimited      = pb.Reason_REASON_RATE_LIMITED
	storeUnavailable = pb.Reason_REASON_STORE_UNAVAILABLE
	pending          = pb.Reason_REASON_APPROVAL_PENDING
	rejected         = pb.Reason_REASON_APPROVAL_REJECTED
	suspended        = pb.Reason_REASON_SUSPENDED
)

// Short names for what nearly every test uses.
var (
	call, callWith, decided          = rpctest.Call, rpctest.CallWith, rpctest.Decided
	check, timeLimit, expectMentions = rpctest.NoError, rpctest.Context, rpctest.ExpectMentions
	post, statusOf, exchange         = rpctest.Post, rpctest.StatusOf, rpctest.Exchange
)

type client struct{ rpctest.Client }

func must[Request, Response proto.Message](t *testing.T, rpc rpctest.Method[Request, Response], request Request) Response {
	t.Helper()
	return rpctest.Must(t, rpc, request)
}

func (c client) expect(t *testing.T, request *pb.CheckRequest, reason pb.Reason) *pb.CheckResponse {
	t.Helper()
	return c.Expect(t, request, reason)
}

func (c client) expectUsage(t *testing.T, filter *pb.ListCountersRequest, want map[string]float64) {
	t.Helper()
	c.ExpectUsage(t, filter, want)
}

func (c client) as(token string) client { return client{c.As(token)} }
