package e2e

import (
	"testing"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

func TestADenialOnOneReplicaIsListedByAnother(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL()
	policy := policyFile(t, "{default: deny, tools: {buy: {limits: [{counter: spend, max: 1, window: hour, by: [args.shop]}]}}}")
	one, two := serve(t, policy, "--redis", url), serve(t, policy, "--redis", url, "--history", "off")
	buy := callWith("alice", "buy", `{"shop": "`+secret+`"}`)
	one.expect(t, buy, allowed)
	one.expect(t, buy, rateLimited)
	two.expect(t, buy, rateLimited)

	var listed *pb.ListDecisionsResponse
	testenv.Eventually(t, "the denial is listed", func() bool {
		listed = must(t, two.ListDecisions, &pb.ListDecisionsRequest{Grant: "alice"})
		return len(listed.GetDecisions()) > 0
	})
	if d := listed.GetDecisions(); len(d) != 1 || d[0].GetTool() != "buy" || d[0].GetReason() != rateLimited || d[0].GetCount() != 1 {
		t.Errorf("got %v", d)
	}

	one.expect(t, buy, rateLimited)
	one.stop(t) // which writes what is left
	if later := must(t, two.ListDecisions, &pb.ListDecisionsRequest{AfterId: listed.GetNewestId()}); len(later.GetDecisions()) != 1 {
		t.Errorf("after a stop: got %v", later)
	}
	traffic := must(t, two.GetTraffic, &pb.GetTrafficRequest{})
	rows, limits := traffic.GetBusiest(), traffic.GetLimits()
	if len(rows) != 1 || rows[0].GetAllowed() != 1 || rows[0].GetDenied() != 2 || len(limits) != 1 || limits[0].GetUsed() != 1 {
		t.Errorf("got the rows %v and the limits %v", rows, limits)
	}
	expectNoSecret(t, "the history", listed.String()+traffic.String())
}
