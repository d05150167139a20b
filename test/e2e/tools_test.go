package e2e

import (
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

func TestGrpcurlNeedsNoProtoFiles(t *testing.T) {
	t.Parallel()
	grpcurl := testenv.Program(t, "grpcurl")
	g := serve(t, quickstartPolicy, "--redis", redistest.Start(t).URL())

	expectMentions(t, run(t, grpcurl, "-plaintext", g.GRPCAddr, "list"),
		"tollgate.v1.DecisionService", "tollgate.v1.AdminService", "grpc.health.v1.Health")
	expectQuickstart(t, g, func(method, body string) string {
		return run(t, grpcurl, "-plaintext", "-d", body, g.GRPCAddr, method)
	})
}

func TestCurlSpeaksJSON(t *testing.T) {
	t.Parallel()
	curl := testenv.Program(t, "curl")
	g := serve(t, quickstartPolicy, "--redis", redistest.Start(t).URL())

	expectQuickstart(t, g, func(method, body string) string {
		return run(t, curl, "--disable", "--noproxy", "*", "--silent", "--show-error", "--fail",
			"-H", "Content-Type: application/json", "-d", body, "http://"+g.HTTPAddr+"/"+method)
	})
}

// expectQuickstart spends a limit with a tool that posts JSON, and reads the counter with it.
func expectQuickstart(t *testing.T, g *gate, post func(method, body string) string) {
	t.Helper()
	read := func(method, body string, response proto.Message) {
		if err := protojson.Unmarshal([]byte(post(method, body)), response); err != nil {
			t.Fatal(err)
		}
	}
	// The numbers are optional, so these only match if the tool printed "remaining": 0.
	limit := &pb.Limit{
		Counter: "batch_sample_tool_rate", Scope: pb.Scope_SCOPE_GRANT, Window: durationpb.New(time.Minute),
		Max: new(10.0), Used: new(10.0), Remaining: new(0.0),
	}
	counter := &pb.Counter{
		Counter: "batch_sample_tool_rate", Scope: pb.Scope_SCOPE_GRANT, Window: durationpb.New(time.Minute),
		Max: new(10.0), Used: new(10.0), Remaining: new(0.0), Policy: "default", Grant: "alice",
	}

	for range 9 {
		g.expect(t, call("alice", sampleTool), allowed)
	}
	for _, reason := range []pb.Reason{allowed, rateLimited} {
		var r pb.CheckResponse
		read("tollgate.v1.DecisionService/Check", `{"tool": "batch_sample_tool", "grant": "alice", "args": {"n": 1}}`, &r)
		if !decided(&r, reason) || len(r.GetLimits()) != 1 || !proto.Equal(r.GetLimits()[0], limit) {
			t.Errorf("got {%v}, want %v with {%v}", &r, reason, limit)
		}
	}
	var page pb.ListCountersResponse
	read("tollgate.v1.AdminService/ListCounters", `{"grant": "alice"}`, &page)
	if len(page.GetCounters()) != 1 || !proto.Equal(page.GetCounters()[0], counter) {
		t.Errorf("got {%v}, want only {%v}", &page, counter)
	}
}
