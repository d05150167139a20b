package events

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
)

// Sink is somewhere that events go.
type Sink struct {
	// Wants runs inside Check, so it must be quick. Only a Check has a verdict.
	Wants func(Kind, decision.Verdict) bool
	// Write is given one batch at a time, which it must not keep.
	Write                func(context.Context, []Event) (lost int)
	QueueSize, BatchSize int
	// Metric and Help name and describe the count of dropped events.
	Metric, Help string
}

// Bus publishes to its queues. An event that no sink wants is never built.
type Bus []*Queue

// Decided publishes a Check.
func (b Bus) Decided(ctx context.Context, req *decision.Request, result *decision.Result, latency time.Duration) {
	b.publish(ctx, Check, result.Verdict, func() Event { return Event{Decision: newDecision(req, result, latency)} })
}

// ApprovalRequested publishes an ApprovalRequest.
func (b Bus) ApprovalRequested(a counters.Approval) {
	b.publish(context.Background(), ApprovalRequest, "", func() Event { return Event{Approval: new(a)} })
}

// Warned publishes a Warning.
func (b Bus) Warned(ctx context.Context, w decision.Warning) {
	b.publish(ctx, Warning, "", func() Event { return Event{Crossing: newCrossing(&w)} })
}

// Acted publishes an action.
func (b Bus) Acted(ctx context.Context, kind Kind, a Action) {
	b.publish(ctx, kind, "", func() Event { return Event{Action: new(a)} })
}

func (b Bus) publish(ctx context.Context, kind Kind, verdict decision.Verdict, build func() Event) {
	var e Event
	for _, q := range b {
		if !q.sink.Wants(kind, verdict) {
			continue
		}
		if e.Kind == "" {
			e = build()
			e.Kind, e.Time = kind, time.Now()
			span := trace.SpanContextFromContext(ctx)
			e.TraceID, e.SpanID, e.TraceFlags = span.TraceID(), span.SpanID(), span.TraceFlags()
		}
		if kind.floods() {
			q.add(q.bulk, e)
		} else {
			q.add(q.rare, e)
		}
	}
}

// Queue feeds a sink.
type Queue struct {
	*queue[Event]
	sink Sink
}

// Start starts a sink's queue.
func Start(sink Sink) *Queue {
	return &Queue{startQueue(sink.QueueSize, sink.BatchSize, sink.Write), sink}
}
