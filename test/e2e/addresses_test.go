package e2e

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
)

func TestEveryCommandTakesSeveralAddresses(t *testing.T) {
	t.Parallel()
	stopped, g := serve(t, limitsPolicy), serve(t, limitsPolicy)
	stopped.stop(t)
	for _, c := range []struct{ command, mention string }{
		{"check send --grant alice", "ALLOW"},
		{"counters", "grant=alice"},
		{"counters reset --grant alice", "Reset 1 counter."},
		{"approvals", "Waiting"},
		{"grant suspend alice", "until it is resumed"},
		{"status", "alice"},
		{"grant resume alice", "is resumed"},
	} {
		o := tollgate(t, append(strings.Fields(c.command), "--addr", stopped.GRPCAddr+", "+g.GRPCAddr)...)
		if o.exit != 0 || !strings.Contains(o.stdout, c.mention) {
			t.Errorf("%s: got %+v, want it to mention %q", c.command, o, c.mention)
		}
	}
	expectMentions(t, tollgate(t, "status", "--addr", g.GRPCAddr+",http://"+g.HTTPAddr).stderr, "without a scheme")
}

func TestAListingGoesOnAtAnotherReplica(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL()
	replicas := []*gate{
		serve(t, limitsPolicy, "--redis", url),
		serve(t, limitsPolicy, "--redis", strings.Replace(url, "127.0.0.1", "localhost", 1)),
	}
	const grants = 40
	for i := range grants {
		replicas[0].expect(t, call(fmt.Sprint(i), "send"), allowed)
	}
	listed, request := map[string]bool{}, &pb.ListCountersRequest{PageSize: 3}
	for i := 0; i == 0 || request.GetPageToken() != "" && i < 10*grants; i++ {
		page := must(t, replicas[i%2].ListCounters, request)
		for _, c := range page.GetCounters() {
			listed[c.GetGrant()] = true
		}
		request.PageToken = page.GetNextPageToken()
	}
	if len(listed) != grants || request.GetPageToken() != "" {
		t.Errorf("the listing stopped at %q with %d of %d counters", request.GetPageToken(), len(listed), grants)
	}
}
