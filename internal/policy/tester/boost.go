package tester

import (
	"context"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/document"
)

// boost raises a limit for a while, as an operator would.
type boost counters.BoostRequest

func readBoost(r reader, n *document.Node, o document.Object) action {
	step := boost{Grant: r.stepCaller(n, o).Grant, Counter: r.Name(o.Need("boost", "COUNTER"))}
	step.Add = r.amount(o.Need("add", "100"), "add")
	duration := o.Get("duration")
	if step.Add > 0 {
		duration = o.Need("duration", "1h")
	}
	step.Duration, _ = r.Duration(duration)
	return step
}

func (b boost) run(ctx context.Context, tl *timeline) *Failure {
	if _, err := tl.engine.BoostLimit(ctx, counters.BoostRequest(b)); err != nil {
		return &Failure{Grant: b.Grant, Mismatches: []Mismatch{{"boost", "a higher limit", err.Error()}}}
	}
	return nil
}
