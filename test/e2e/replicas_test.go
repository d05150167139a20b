package e2e

import (
	"slices"
	"sync"
	"testing"
	"time"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
)

const sampleTool = "batch_sample_tool"

// timedCheck is an answer between two readings of the wall clock, which Redis reads too.
type timedCheck struct {
	*pb.CheckResponse
	sent, answered time.Time
}

// burst makes n calls at once, spread over the replicas, and sorts the answers by verdict.
func burst(t *testing.T, replicas []*gate, n int, request *pb.CheckRequest) (passed, limited []timedCheck) {
	t.Helper()
	ctx, checks := timeLimit(t), make([]timedCheck, n)
	var callers sync.WaitGroup
	for i := range checks {
		callers.Go(func() {
			sent := time.Now().Round(0)
			response, err := replicas[i%len(replicas)].Check(ctx, request)
			if err != nil {
				t.Error(err)
			}
			checks[i] = timedCheck{response, sent, time.Now().Round(0)}
		})
	}
	callers.Wait()
	for _, c := range checks {
		switch {
		case decided(c.CheckResponse, allowed):
			passed = append(passed, c)
		case decided(c.CheckResponse, rateLimited):
			limited = append(limited, c)
		default:
			t.Fatalf("got {%v}, want allowed or rate limited", c.CheckResponse)
		}
	}
	return passed, limited
}

// expectTrueRetryAfter checks that each wait ends one window after the first allowed call. Nobody
// outside Redis knows the exact moments, but each lies between the readings around its call.
func expectTrueRetryAfter(t *testing.T, passed, limited []timedCheck, window time.Duration) {
	t.Helper()
	const rounding = time.Millisecond
	earliest := slices.MinFunc(passed, func(a, b timedCheck) int { return a.sent.Compare(b.sent) }).sent
	latest := slices.MinFunc(passed, func(a, b timedCheck) int { return a.answered.Compare(b.answered) }).answered
	for _, c := range limited {
		least := earliest.Add(window).Sub(c.answered) - rounding
		most := min(window, latest.Add(window).Sub(c.sent)+rounding)
		if got := c.GetRetryAfter().AsDuration(); got < least || got > most {
			t.Fatalf("got retry_after %v, want between %v and %v", got, least, most)
		}
	}
}

func TestReplicasShareOneLimit(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	start := func() *gate { return serve(t, quickstartPolicy, "--redis", redis.URL()) }
	replicas := []*gate{start(), start(), start()}

	passed, limited := burst(t, replicas, 300, call("alice", sampleTool))
	if len(passed) != 10 {
		t.Fatalf("%d of 300 calls were allowed, want 10", len(passed))
	}
	expectTrueRetryAfter(t, passed, limited, time.Minute)

	if others, _ := burst(t, replicas, 30, call("bob", sampleTool)); len(others) != 10 {
		t.Errorf("another grant had %d calls allowed, want its own 10", len(others))
	}
	for _, replica := range replicas {
		if r := replica.expect(t, call("carol", "unlisted_tool"), notListed); r.GetRetryAfter() != nil {
			t.Errorf("got retry_after %v where waiting cannot help", r.GetRetryAfter())
		}
	}

	replicas[0].Kill()
	replicas[0] = start()
	more, limited := burst(t, replicas, 30, call("alice", sampleTool))
	if len(more) != 0 {
		t.Errorf("%d more calls were allowed after a restart", len(more))
	}
	expectTrueRetryAfter(t, passed, limited, time.Minute)
	replicas[0].expectUsage(t, &pb.ListCountersRequest{}, map[string]float64{
		"alice/batch_sample_tool_rate": 10,
		"bob/batch_sample_tool_rate":   10,
	})
}

func TestPrefixesKeepDeploymentsApart(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	byFlags := serve(t, limitsPolicy, "--redis", redis.URL(), "--redis-prefix", "blue:")
	byEnv := serveWithEnv(t, []string{"TOLLGATE_POLICY=" + limitsPolicy, "TOLLGATE_REDIS=" + redis.URL(), "TOLLGATE_REDIS_PREFIX=green:"})

	for prefix, g := range map[string]*gate{"blue:": byFlags, "green:": byEnv} {
		g.expect(t, call("alice", "send"), allowed)
		g.expect(t, call("alice", "send"), rateLimited)
		if keys, err := redis.Client.Keys(t.Context(), prefix+"{g:*").Result(); err != nil || len(keys) != 1 {
			t.Errorf("keys under %q: got %q, %v; want one", prefix, keys, err)
		}
	}
}
