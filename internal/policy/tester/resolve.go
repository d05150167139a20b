package tester

import (
	"context"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/document"
)

// resolve decides the call that was last told to wait for approval.
type resolve struct {
	key, note string
}

func readResolve(key string) func(reader, *document.Node, document.Object) action {
	return func(r reader, _ *document.Node, o document.Object) action {
		n, step := o.Need(key, "true"), resolve{key: key}
		if n != nil && n.Kind == document.String {
			step.note = n.Text
		} else if n != nil && n.Text != "true" {
			r.Errorf(n.Position, "write %s: true, or a note in place of true", key)
		}
		return step
	}
}

func (s resolve) run(ctx context.Context, tl *timeline) *Failure {
	got := "no call has needed one"
	if tl.awaiting != "" {
		_, err := tl.engine.ResolveApproval(ctx, counters.Resolution{ID: tl.awaiting, Approve: s.key == "approve", Note: s.note})
		if err == nil {
			return nil
		}
		got = "that " + err.Error()
	}
	return &Failure{Mismatches: []Mismatch{{s.key, "a pending approval", got}}}
}
