package decisionlog

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/safetext"
)

// An agent must not be able to make a line long.
const (
	maxKeys      = 64
	maxKeyLength = 64
	maxName      = 512
)

// Kind says what a line is about.
type Kind string

// The kinds.
const (
	Check   Kind = "check"
	Refund  Kind = "refund"
	Reset   Kind = "reset"
	Approve Kind = "approve"
	Reject  Kind = "reject"
	Suspend Kind = "suspend"
	Resume  Kind = "resume"
)

// line holds a check or an action.
type line struct {
	time    time.Time
	traceID trace.TraceID
	check   *check
	action  *Action
}

// stamped is a line as it is written.
type stamped[Body check | Action] struct {
	Time    time.Time `json:"time"`
	Body    *Body     `json:",embed"`
	TraceID string    `json:"trace_id,omitzero"`
}

// check leaves out the message, which may hint at the arguments.
type check struct {
	Kind         Kind             `json:"event"`
	Grant        string           `json:"grant"`
	Session      string           `json:"session,omitzero"`
	Server       string           `json:"server"`
	Tool         string           `json:"tool"`
	ArgKeys      []string         `json:"arg_keys"`
	MoreKeys     int              `json:"more_arg_keys,omitzero"`
	Policy       string           `json:"policy"`
	PolicyDigest string           `json:"policy_digest"`
	Verdict      decision.Verdict `json:"verdict"`
	Reason       decision.Reason  `json:"reason,omitzero"`
	Rule         string           `json:"rule,omitzero"`
	ApprovalID   string           `json:"approval_id,omitzero"`
	Shadow       []finding        `json:"shadow,omitzero"`
	DryRun       bool             `json:"dry_run,omitzero"`
	Replayed     bool             `json:"replayed,omitzero"`
	Uncounted    bool             `json:"uncounted,omitzero"`
	RequestID    string           `json:"request_id,omitzero"`
	Latency      float64          `json:"latency_ms"`
}

type finding struct {
	Verdict decision.Verdict `json:"verdict"`
	Reason  decision.Reason  `json:"reason"`
	Rule    string           `json:"rule,omitzero"`
}

// Action is a change that somebody asked for.
type Action struct {
	Kind       Kind    `json:"event"`
	By         string  `json:"by,omitzero"`
	Grant      string  `json:"grant,omitzero"`
	Session    string  `json:"session,omitzero"`
	Server     string  `json:"server,omitzero"`
	Tool       string  `json:"tool,omitzero"`
	Policy     string  `json:"policy,omitzero"`
	Counter    string  `json:"counter,omitzero"`
	Count      int     `json:"count,omitzero"`
	RequestID  string  `json:"request_id,omitzero"`
	ApprovalID string  `json:"approval_id,omitzero"`
	Note       string  `json:"note,omitzero"`
	Seconds    float64 `json:"seconds,omitzero"`
}

// Decision logs a decision. A nil Log does nothing.
func (l *Log) Decision(ctx context.Context, req *decision.Request, result *decision.Result, latency time.Duration) {
	if l == nil {
		return
	}
	c := &check{
		Kind: Check, Grant: safetext.Clip(req.Grant, maxName), Session: safetext.Clip(req.Session, maxName), Server: safetext.Clip(req.Server, maxName),
		Tool: safetext.Clip(req.Tool, maxName), RequestID: safetext.Clip(req.RequestID, maxName), DryRun: req.DryRun,
		Policy: result.Policy, PolicyDigest: result.PolicyDigest, Verdict: result.Verdict, Reason: result.Reason, Rule: result.Rule,
		ApprovalID: result.ApprovalID, Replayed: result.Replayed, Uncounted: result.Uncounted, Latency: float64(latency.Microseconds()) / 1000,
	}
	for _, f := range result.Shadow {
		c.Shadow = append(c.Shadow, finding{f.Verdict, f.Reason, f.Rule})
	}
	if doc, err := args.Parse(req.Args); err == nil {
		for key := range doc.Root().Members() {
			if len(c.ArgKeys) < maxKeys {
				c.ArgKeys = append(c.ArgKeys, safetext.Clip(string(key.Text()), maxKeyLength))
			} else {
				c.MoreKeys++
			}
		}
		doc.Release()
	}
	l.add(l.decisions, line{time.Now(), trace.SpanContextFromContext(ctx).TraceID(), c, nil})
}

// Action logs an action. A nil Log does nothing.
func (l *Log) Action(ctx context.Context, action Action) {
	if l != nil {
		l.add(l.actions, line{time.Now(), trace.SpanContextFromContext(ctx).TraceID(), nil, &action})
	}
}
