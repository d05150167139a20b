package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

const (
	places      = 3
	placesLease = 2 * time.Second
	// On a cluster, the shared counter has a slot of its own.
	placesPolicy = `
default: deny
tools:
  own: {limits: [{counter: own, concurrent: 3, lease: 1h}]}
  shared: {limits: [{counter: shared, concurrent: 3, lease: 1h, scope: global}]}
  leased: {limits: [{counter: leased, concurrent: 3, lease: 2s, scope: global}]}
`
)

func TestCallsInFlightAcrossReplicas(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"one node": func(t *testing.T) string { return redistest.Start(t).URL() },
		"cluster":  func(t *testing.T) string { return redistest.StartCluster(t, 3, 0).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, policy := start(t), writeFile(t, filepath.Join(t.TempDir(), "p.yaml"), placesPolicy)
			replica := func() *gate { return serve(t, policy, "--redis", url) }
			replicas := []*gate{replica(), replica(), replica()}
			for _, tool := range []string{"own", "shared"} {
				if most := mostRunning(t, replicas, tool); most != places {
					t.Errorf("%s: at most %d calls ran at once, want %d", tool, most, places)
				}
			}
			replicas[0].expectUsage(t, &pb.ListCountersRequest{}, nil)
			expectPlacesReturn(t, replicas[0], replicas[1])
		})
	}
}

func callAs(id, tool string) *pb.CheckRequest {
	request := call("alice", tool)
	request.RequestId = id
	return request
}

// mostRunning has 200 callers run one call each. No call ends until every caller has had an answer and the places
// have all been taken, so a limit that lets too many in shows it however slow the machine is.
func mostRunning(t *testing.T, replicas []*gate, tool string) (most int) {
	t.Helper()
	const callers = 200
	var (
		all, asked sync.WaitGroup
		mu         sync.Mutex
		running    int
		ran        atomic.Int64
	)
	ctx, cancel := context.WithCancel(timeLimit(t))
	defer cancel()
	full, filled := context.WithCancel(ctx)
	defer filled()
	count := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		running += change
		most = max(most, running)
		if most >= places {
			filled()
		}
	}
	freed := make(chan struct{}, callers) // wakes those who were refused
	asked.Add(callers)
	for i := range callers {
		all.Go(func() {
			id, answered := fmt.Sprint(tool, i), sync.OnceFunc(asked.Done)
			defer answered()
			for {
				r, err := replicas[i%len(replicas)].Check(ctx, callAs(id, tool))
				if decided(r, allowed) && err == nil {
					break
				} else if !decided(r, rateLimited) {
					t.Errorf("got {%v}, %v; want allowed or rate limited", r, err)
					return
				}
				answered()
				select {
				case <-freed:
				case <-time.After(time.Second):
				}
			}
			count(1)
			answered()
			asked.Wait()
			<-full.Done()
			count(-1)
			if r, err := replicas[(i+1)%len(replicas)].Settle(ctx, &pb.SettleRequest{Grant: "alice", RequestId: id}); r.GetSettled() {
				ran.Add(1)
			} else {
				t.Errorf("settling %s: got {%v}, %v", id, r, err)
			}
			freed <- struct{}{}
		})
	}
	all.Wait()
	if ran.Load() != callers {
		t.Errorf("%d calls ran, want %d", ran.Load(), callers)
	}
	return most
}

// expectPlacesReturn takes every place and never settles, as a gateway would that was killed with its replica.
func expectPlacesReturn(t *testing.T, doomed, survivor *gate) {
	t.Helper()
	var taken []timedCheck
	for i := range places {
		sent := time.Now().Round(0)
		r := doomed.expect(t, callAs(fmt.Sprint("lost", i), "leased"), allowed)
		taken = append(taken, timedCheck{r, sent, time.Now().Round(0)})
	}
	doomed.Kill()

	for i, place := range taken {
		testenv.Eventually(t, "a place returns", func() bool {
			sent := time.Now().Round(0)
			r := must(t, survivor.Check, callAs(fmt.Sprint("next", i), "leased"))
			if !decided(r, allowed) && sent.Sub(place.answered) > placesLease+time.Millisecond {
				t.Fatalf("got {%v} after the lease's end", r)
			}
			return decided(r, allowed)
		})
		if held := time.Now().Round(0).Sub(place.sent); held < placesLease-time.Millisecond {
			t.Errorf("place %d returned after %v, before its lease's end", i, held)
		}
	}
	survivor.expect(t, callAs("lost0", "leased"), pb.Reason_REASON_REFUNDED)
}
