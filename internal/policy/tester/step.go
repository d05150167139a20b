package tester

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/document"
)

// maxYears bounds a timeline, so that its clock cannot overflow.
const maxYears = 100

type step struct {
	document.Position
	action
	warning string // the counters that must warn during the step, if it says
}

// play runs the step's action, and then checks the warnings that it caused.
func (s step) play(ctx context.Context, tl *timeline) *Failure {
	tl.warned = nil
	if failure := s.run(ctx, tl); failure != nil {
		return failure
	}
	if got := warningText(tl.warned); s.warning != "" && got != s.warning {
		return &Failure{Mismatches: []Mismatch{{"warning", s.warning, got}}}
	}
	return nil
}

// action is what a step does. The runner adds the position and the time to a failure.
type action interface {
	run(context.Context, *timeline) *Failure
}

// stepKind is a kind of step, known by its first key.
type stepKind struct {
	keys []string
	read func(reader, *document.Node, document.Object) action
}

var stepKinds = []stepKind{
	{slices.Concat([]string{"tool", "args", "args_json", "repeat", "id", "warning"}, callerKeys, expectationKeys), readCall},
	{[]string{"advance"}, readAdvance},
	{[]string{"approve"}, readResolve("approve")},
	{[]string{"reject"}, readResolve("reject")},
	{[]string{"settle", "costs", "grant", "warning"}, readEnd("settle")},
	{[]string{"refund", "grant"}, readEnd("refund")},
	{[]string{"boost", "add", "duration", "grant"}, readBoost},
}

func (r reader) steps(list *document.Node) []step {
	var (
		steps   []step
		elapsed time.Duration
		calls   bool
	)
	for _, n := range r.Items(list) {
		s := step{n.Position, r.action(n), r.warning(stated(r.Peek(n), "warning"))}
		switch a := s.action.(type) {
		case advance:
			if elapsed += time.Duration(a); elapsed > maxYears*365*24*time.Hour {
				r.Errorf(n.Position, "the test runs past the limit of %d years", maxYears)
				elapsed = 0
			}
		case call, nil: // an unreadable step may be meant as a call
			calls = true
		}
		steps = append(steps, s)
	}
	if !calls && list != nil {
		r.Errorf(list.Position, "this test makes no call; add, for example, {tool: NAME, expect: allow}")
	}
	return steps
}

// action returns nil, and records why, for a step of no known kind.
func (r reader) action(n *document.Node) action {
	if n.Kind == document.String && (n.Text == "approve" || n.Text == "reject") {
		return resolve{key: n.Text}
	}
	var allKeys []string
	for _, kind := range stepKinds {
		for _, key := range kind.keys {
			if !slices.Contains(allKeys, key) {
				allKeys = append(allKeys, key)
			}
		}
	}
	for _, kind := range stepKinds {
		if r.Peek(n).Field(kind.keys[0]).Key == nil {
			continue
		}
		for _, field := range n.Fields {
			if key := field.Key; slices.Contains(allKeys, key.Text) && !slices.Contains(kind.keys, key.Text) {
				r.Errorf(key.Position, "%q cannot go with %q; give each its own step", key.Text, kind.keys[0])
			}
		}
		return kind.read(r, n, r.Object(n, allKeys...))
	}
	// A misspelt key has its own error, with a suggestion.
	r.Object(n, allKeys...)
	unknown := func(field document.Field) bool { return !slices.Contains(allKeys, field.Key.Text) }
	if n.Kind == document.Map && !slices.ContainsFunc(n.Fields, unknown) {
		r.Errorf(n.Position, "this step does nothing; add, for example, tool: NAME or advance: 59s")
	}
	return nil
}

// advance moves the clock.
type advance time.Duration

func readAdvance(r reader, _ *document.Node, o document.Object) action {
	d, _ := r.Duration(o.Need("advance", "59s"))
	return advance(d)
}

func (a advance) run(_ context.Context, tl *timeline) *Failure {
	tl.elapsed += time.Duration(a)
	return nil
}

// resolve decides the call that was last told to wait for approval.
type resolve struct{ key, note string }

func readResolve(key string) func(reader, *document.Node, document.Object) action {
	return func(r reader, _ *document.Node, o document.Object) action {
		n, step := o.Need(key, "true"), resolve{key: key}
		switch {
		case n == nil:
		case key == "approve" && slices.Contains([]string{"no", "off", "false"}, strings.ToLower(n.Text)):
			r.Errorf(n.Position, "this step would approve the call; to refuse it, write reject: true")
		case n.Kind == document.String:
			step.note = n.Text
		case !strings.EqualFold(n.Text, "true"):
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
