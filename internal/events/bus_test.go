package events

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
)

// collect starts a sink whose events can be read once its queue is closed.
func collect(wants func(Kind, decision.Verdict) bool) (*Queue, *[]Event) {
	var got []Event
	return Start(Sink{Wants: wants, QueueSize: 8, BatchSize: 2, Write: func(_ context.Context, batch []Event) int {
		got = append(got, batch...)
		return 0
	}}), &got
}

func denials(_ Kind, verdict decision.Verdict) bool { return verdict == decision.Deny }

func TestEachSinkGetsWhatItWants(t *testing.T) {
	all, everything := collect(func(Kind, decision.Verdict) bool { return true })
	some, denied := collect(denials)
	bus := Bus{some, all}
	for _, verdict := range []decision.Verdict{decision.Allow, decision.Deny} {
		bus.Decided(t.Context(), new(decision.Request), &decision.Result{Verdict: verdict}, 0)
	}
	bus.ApprovalRequested(counters.Approval{})
	bus.Acted(t.Context(), Reset, Action{})
	all.Close()
	some.Close()

	var kinds []Kind
	for _, e := range *everything {
		kinds = append(kinds, e.Kind)
	}
	slices.Sort(kinds)
	if want := []Kind{ApprovalRequest, Check, Check, Reset}; !slices.Equal(kinds, want) {
		t.Errorf("got %v, want %v", kinds, want)
	}
	if len(*denied) != 1 || (*denied)[0].Decision.Verdict != decision.Deny || !slices.Contains(*everything, (*denied)[0]) {
		t.Errorf("got %+v, want the one denial, shared with the other sink", *denied)
	}
}

func TestWhatEveryCallCanCausePushesOutNoOperatorsAction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		awake, seen := make(chan struct{}), map[Kind]int{}
		q := Start(Sink{Wants: func(Kind, decision.Verdict) bool { return true }, QueueSize: 2, BatchSize: 1, Write: func(_ context.Context, batch []Event) int {
			<-awake
			seen[batch[0].Kind]++
			return 0
		}})
		bus := Bus{q}
		for range 10 {
			bus.Warned(t.Context(), decision.Warning{})
			bus.Acted(t.Context(), Settle, Action{})
			bus.Acted(t.Context(), Refund, Action{})
		}
		bus.Acted(t.Context(), Boost, Action{})
		bus.ApprovalRequested(counters.Approval{})
		close(awake)
		q.Close()
		if seen[Boost] != 1 || seen[ApprovalRequest] != 1 || q.Dropped() == 0 {
			t.Errorf("got %v, and %d were dropped", seen, q.Dropped())
		}
	})
}

func TestAnEventThatNoSinkWantsAllocatesNothing(t *testing.T) {
	q, _ := collect(denials)
	defer q.Close()
	ctx, args := t.Context(), []byte(`{"a":1}`)
	for _, bus := range []Bus{nil, {q}} {
		allocs := testing.AllocsPerRun(100, func() {
			bus.Decided(ctx, &decision.Request{Tool: "pay", Args: args}, &decision.Result{Verdict: decision.Allow}, 0)
			bus.ApprovalRequested(counters.Approval{})
			bus.Acted(ctx, Refund, Action{})
		})
		if allocs != 0 {
			t.Errorf("got %v allocations with %d sinks", allocs, len(bus))
		}
	}
}

func TestAStuckSinkHoldsUpNeitherAnotherNorTheStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{awake: make(chan struct{})}
		defer close(d.awake)
		stuck := Start(DecisionLog(d, slog.New(slog.DiscardHandler)))
		working, got := collect(denials)
		start := time.Now()
		Bus{stuck, working}.Decided(t.Context(), new(decision.Request), &decision.Result{Verdict: decision.Deny}, 0)
		working.Close()
		stuck.Close()
		if len(*got) != 1 || time.Since(start) != closeTimeout+abortTimeout {
			t.Errorf("got %d events after %v", len(*got), time.Since(start))
		}
	})
}
