package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

func TestDryRunChangesNothing(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, g *gate) {
		g.eachTransport(t, func(t *testing.T, c client) {
			grant := t.Name()
			dry := &pb.CheckRequest{Grant: grant, Tool: "send", DryRun: true}
			c.expect(t, dry, allowed)
			c.expect(t, dry, allowed)
			c.expectUsage(t, &pb.ListCountersRequest{Grant: grant}, nil)
			c.expect(t, call(grant, "send"), allowed)
			c.expect(t, dry, rateLimited)
			c.expectUsage(t, &pb.ListCountersRequest{Grant: grant}, map[string]float64{grant + "/sends": 1})
		})
	})
}

func TestListCounters(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, g *gate) {
		all := map[string]float64{"agent-1/sends": 1}
		g.expect(t, call("agent-1", "send"), allowed)
		for i := range 25 {
			grant := fmt.Sprint("agent-", i)
			for range 1 + i%3 {
				g.expect(t, call(grant, "search"), allowed)
				all[grant+"/searches"]++
			}
		}
		g.eachTransport(t, func(t *testing.T, c client) {
			c.expectUsage(t, &pb.ListCountersRequest{}, all)
			c.expectUsage(t, &pb.ListCountersRequest{PageSize: 4}, all)
			c.expectUsage(t, &pb.ListCountersRequest{Policy: "default"}, all)
			c.expectUsage(t, &pb.ListCountersRequest{Grant: "agent-1", PageSize: 1}, map[string]float64{"agent-1/searches": 2, "agent-1/sends": 1})
			c.expectUsage(t, &pb.ListCountersRequest{Counter: "sends"}, map[string]float64{"agent-1/sends": 1})
			c.expectUsage(t, &pb.ListCountersRequest{Grant: "agent-*"}, nil)
			refused(t, c.ListCounters, &pb.ListCountersRequest{PageToken: "not a token"}, "token")
		})
	})
}

func TestResetCounters(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, g *gate) {
		g.expect(t, call("bob", "send"), allowed)
		g.eachTransport(t, func(t *testing.T, c client) {
			c.expect(t, call("alice", "send"), allowed)
			c.expect(t, call("alice", "search"), allowed)
			reset := func(dryRun bool) {
				r := must(t, c.ResetCounters, &pb.ResetCountersRequest{Grant: "alice", DryRun: dryRun})
				if r.GetCount() != 2 || len(r.GetCounters()) != 2 || r.GetCounters()[0].GetUsed() != 1 {
					t.Errorf("dry run %v: got {%v}, want two counters as they stood", dryRun, r)
				}
			}

			refused(t, c.ResetCounters, &pb.ResetCountersRequest{}, "filter")
			refused(t, c.ResetCounters, &pb.ResetCountersRequest{DryRun: true}, "filter")
			reset(true)
			c.expectUsage(t, &pb.ListCountersRequest{}, map[string]float64{"alice/sends": 1, "alice/searches": 1, "bob/sends": 1})
			reset(false)
			c.expectUsage(t, &pb.ListCountersRequest{}, map[string]float64{"bob/sends": 1})
		})
		g.expect(t, call("alice", "send"), allowed)
		g.expect(t, call("bob", "send"), rateLimited)
	})
}

func TestGetStatus(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(limitsPolicy)
	if err != nil {
		t.Fatal(err)
	}
	policy := &pb.PolicyStatus{Name: "default", Id: "default", Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(text))}
	before := time.Now()
	g := serve(t, limitsPolicy)

	g.eachTransport(t, func(t *testing.T, c client) {
		s := must(t, c.GetStatus, &pb.GetStatusRequest{})
		if started := s.GetStartedAt().AsTime(); s.GetVersion() == "" || started.Before(before) || started.After(time.Now()) {
			t.Errorf("got {%v}, want a version and a start since %v", s, before)
		}
		if len(s.GetPolicies()) != 1 || !proto.Equal(s.GetPolicies()[0], policy) {
			t.Errorf("got policies %v, want {%v}", s.GetPolicies(), policy)
		}
		if want := (&pb.StoreStatus{Location: "memory", Reachable: new(true)}); !proto.Equal(s.GetStore(), want) {
			t.Errorf("got store {%v}, want {%v}", s.GetStore(), want)
		}
		if r := c.expect(t, call("alice", "ping"), allowed); r.GetPolicy() != policy.GetName() || r.GetPolicyDigest() != policy.GetDigest() {
			t.Errorf("got {%v}, want it to name {%v}", r, policy)
		}
	})
}

func TestRedisPasswordIsUsedButNeverShown(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, "--requirepass", secret)
	g := serve(t, limitsPolicy, "--redis", "redis://:"+secret+"@"+redis.Addr, "--log-level", "debug")
	g.expect(t, call("alice", "send"), allowed)

	var s *pb.GetStatusResponse
	testenv.Eventually(t, "Redis is reachable", func() bool { // the ping has a short timeout of its own
		s = must(t, g.GetStatus, &pb.GetStatusRequest{})
		return s.GetStore().GetReachable()
	})
	expectMentions(t, s.GetStore().GetLocation(), redis.Addr)
	expectNoSecret(t, "the status", s.String())
	g.stop(t)
	expectNoSecret(t, "the log", g.Output())
}
