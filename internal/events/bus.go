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

	detailer *Detailer // if it has one
}

// Receiver takes events from the bus. Its methods run inside Check, so they must be quick.
type Receiver interface {
	Wants(Kind, decision.Verdict) bool
	Receive(Event)
}

// CheckReceiver is a Receiver that sees every Check without the cost of an Event.
type CheckReceiver interface {
	// Checked takes copies, since pointers through an interface would move both to the heap.
	Checked(context.Context, decision.Request, decision.Result)
}

// Bus publishes to its receivers. An event that none wants is never built.
type Bus []Receiver

// Decided publishes a Check.
func (b Bus) Decided(ctx context.Context, req *decision.Request, result *decision.Result, latency time.Duration) {
	for _, r := range b {
		if checks, ok := r.(CheckReceiver); ok {
			checks.Checked(ctx, *req, *result)
		}
	}
	b.publish(ctx, Check, result.Verdict, req, func() Event { return Event{Decision: newDecision(req, result, latency)} })
}

// ApprovalRequested publishes an ApprovalRequest.
func (b Bus) ApprovalRequested(a counters.Approval) {
	b.publish(context.Background(), ApprovalRequest, "", nil, func() Event { return Event{Approval: new(a)} })
}

// Warned publishes a Warning.
func (b Bus) Warned(ctx context.Context, w decision.Warning) {
	b.publish(ctx, Warning, "", nil, func() Event { return Event{Crossing: newCrossing(&w)} })
}

// Acted publishes an action.
func (b Bus) Acted(ctx context.Context, kind Kind, a Action) {
	b.publish(ctx, kind, "", nil, func() Event { return Event{Action: new(a)} })
}

func (b Bus) publish(ctx context.Context, kind Kind, verdict decision.Verdict, req *decision.Request, build func() Event) {
	var e Event
	for _, r := range b {
		if !r.Wants(kind, verdict) {
			continue
		}
		if e.Kind == "" {
			e = build()
			e.Kind, e.Time = kind, time.Now()
			span := trace.SpanContextFromContext(ctx)
			e.TraceID, e.SpanID, e.TraceFlags = span.TraceID(), span.SpanID(), span.TraceFlags()
		}
		if q, ok := r.(*Queue); ok && kind == Check && q.sink.detailer != nil {
			q.receiveDetailed(e, req)
		} else {
			r.Receive(e)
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

// Wants implements Receiver.
func (q *Queue) Wants(kind Kind, verdict decision.Verdict) bool { return q.sink.Wants(kind, verdict) }

// Receive implements Receiver.
func (q *Queue) Receive(e Event) {
	if e.Kind.floods() {
		q.add(q.bulk, e)
	} else {
		q.add(q.rare, e)
	}
}
