package tester

import (
	"context"
	"fmt"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/document"
)

// end settles or refunds an earlier call.
type end struct {
	key       string // "settle" or "refund"
	grant, id string
	costs     counters.Costs
}

func readEnd(key string) func(reader, *document.Node, document.Object) action {
	return func(r reader, n *document.Node, o document.Object) action {
		step := end{key, r.stepCaller(n, o).Grant, r.Name(o.Need(key, "job-1")), counters.Costs{}}
		for _, field := range r.Fields(stated(o, "costs")) {
			step.costs[r.Name(field.Key)] = r.amount(field.Value, "a cost")
		}
		return step
	}
}

func (s end) run(ctx context.Context, tl *timeline) *Failure {
	ended, err := s.send(ctx, tl)
	if ended {
		return nil
	}
	got := fmt.Sprintf("none with the id %q; it was not allowed, has ended or has expired", s.id)
	if err != nil {
		got = err.Error()
	}
	return &Failure{Grant: s.grant, Mismatches: []Mismatch{{s.key, "a call to end", got}}}
}

func (s end) send(ctx context.Context, tl *timeline) (bool, error) {
	if s.key == "refund" {
		return tl.engine.Refund(ctx, s.grant, s.id)
	}
	return tl.engine.Settle(ctx, s.grant, s.id, s.costs)
}
