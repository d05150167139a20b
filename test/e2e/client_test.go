package e2e

import (
	"context"
	"maps"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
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

// client is the whole API over one transport.
type client struct {
	pb.DecisionServiceClient
	pb.AdminServiceClient
	conn grpc.ClientConnInterface
}

func newClient(conn grpc.ClientConnInterface) client {
	return client{pb.NewDecisionServiceClient(conn), pb.NewAdminServiceClient(conn), conn}
}

func call(grant, tool string) *pb.CheckRequest { return &pb.CheckRequest{Grant: grant, Tool: tool} }

func callWith(grant, tool, argsJSON string) *pb.CheckRequest {
	return &pb.CheckRequest{Grant: grant, Tool: tool, Arguments: &pb.CheckRequest_ArgsJson{ArgsJson: argsJSON}}
}

// must makes an RPC that may not fail, as in must(t, c.GetStatus, request).
func must[Request, Response proto.Message](t *testing.T, rpc rpcFunc[Request, Response], request Request) Response {
	t.Helper()
	response, err := rpc(patiently(t), request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

// refused makes an RPC that must fail as InvalidArgument, with a message that mentions something.
func refused[Request, Response proto.Message](t *testing.T, rpc rpcFunc[Request, Response], request Request, mention string) {
	t.Helper()
	_, err := rpc(patiently(t), request)
	if s := status.Convert(err); s.Code() != codes.InvalidArgument || !strings.Contains(s.Message(), mention) {
		t.Errorf("got error %v, want InvalidArgument about %q", err, mention)
	}
}

type rpcFunc[Request, Response proto.Message] = func(context.Context, Request, ...grpc.CallOption) (Response, error)

// expect checks a call, which must be allowed or else denied for the given reason.
func (c client) expect(t *testing.T, request *pb.CheckRequest, reason pb.Reason) *pb.CheckResponse {
	t.Helper()
	response := must(t, c.Check, request)
	if !decided(response, reason) {
		t.Fatalf("%.40s calls %.40s: got {%v}, want %v", request.GetGrant(), request.GetTool(), response, reason)
	}
	return response
}

func decided(response *pb.CheckResponse, reason pb.Reason) bool {
	verdict := pb.Verdict_VERDICT_DENY
	switch reason {
	case allowed:
		verdict = pb.Verdict_VERDICT_ALLOW
	case pending:
		verdict = pb.Verdict_VERDICT_APPROVAL_REQUIRED
	default:
	}
	return response.GetVerdict() == verdict && response.GetReason() == reason
}

// usage lists counters to the last page, and returns what each has used by "grant/counter".
func (c client) usage(t *testing.T, filter *pb.ListCountersRequest) map[string]float64 {
	t.Helper()
	used := map[string]float64{}
	for request := proto.CloneOf(filter); ; {
		page := must(t, c.ListCounters, request)
		if size := int(request.GetPageSize()); size > 0 && len(page.GetCounters()) > size {
			t.Errorf("got a page of %d counters, want at most %d", len(page.GetCounters()), size)
		}
		for _, counter := range page.GetCounters() {
			used[counter.GetGrant()+"/"+counter.GetCounter()] = counter.GetUsed()
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return used
		}
	}
}

// expectUsage compares usage with want.
func (c client) expectUsage(t *testing.T, filter *pb.ListCountersRequest, want map[string]float64) {
	t.Helper()
	if got := c.usage(t, filter); !maps.Equal(got, want) {
		t.Errorf("counters for {%v}: got %v, want %v", filter, got, want)
	}
}
