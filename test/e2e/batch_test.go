package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/decision/remote"
	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
)

func TestABatchIsDecidedInOrder(t *testing.T) {
	t.Parallel()
	g := serve(t, quickstartPolicy, "--redis", redistest.Start(t).URL())
	g.eachTransport(t, func(t *testing.T, c client) {
		sample := call(t.Name(), "batch_sample_tool")
		refused(t, c.CheckBatch, &pb.CheckBatchRequest{Checks: slices.Repeat([]*pb.CheckRequest{sample}, 1001)}, "1000")

		checks := []*pb.CheckRequest{call("", "batch_sample_tool"), call("g", strings.Repeat("t", 513)), callWith("g", "batch_sample_tool", "{"), call("g", "other")}
		want := []pb.Reason{pb.Reason_REASON_INVALID_REQUEST, pb.Reason_REASON_INVALID_REQUEST, invalidArguments, notListed}
		checks = append(checks, slices.Repeat([]*pb.CheckRequest{sample}, 996)...)
		want = slices.Concat(want, slices.Repeat([]pb.Reason{allowed}, 10), slices.Repeat([]pb.Reason{rateLimited}, 986))
		got := must(t, c.CheckBatch, &pb.CheckBatchRequest{Checks: checks}).GetResults()
		if !slices.EqualFunc(got, want, decided) || got[6].GetLimits()[0].GetUsed() != 3 {
			t.Errorf("got %d results, starting with %v", len(got), got[:min(len(got), 16)])
		}
		if got := must(t, c.CheckBatch, &pb.CheckBatchRequest{}).GetResults(); len(got) != 0 {
			t.Errorf("an empty batch got %v", got)
		}
	})
	expectMentions(t, run(t, "curl", "-s", g.HTTPAddr+"/metrics"), `tollgate_decisions_total{policy="default",reason="",verdict="allow"} 20`)
}

func TestTheGoClientSendsBatches(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy)
	c := dialRemote(t, g.GRPCAddr, remote.Options{})
	send := decision.Request{Grant: "alice", Tool: "send"}
	expect := func(want ...decision.Reason) {
		t.Helper()
		got, err := c.CheckBatch(patiently(t), []decision.Request{send, {Grant: "alice", Tool: "\xff"}, send})
		if err != nil || !slices.EqualFunc(got, want, func(r decision.Result, reason decision.Reason) bool {
			return r.Reason == reason && r.Allowed() == (reason == "")
		}) {
			t.Errorf("got %+v and %v, want %q", got, err, want)
		}
	}
	expect("", decision.ReasonInvalidRequest, decision.ReasonRateLimited)
	g.stop(t)
	expect(remote.ReasonUnreachable, decision.ReasonInvalidRequest, remote.ReasonUnreachable)
}
