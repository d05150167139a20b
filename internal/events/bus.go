package events

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
)

const (
	closeTimeout = 2 * time.Second       // how long a sink may go on writing at a stop
	abortTimeout = 50 * time.Millisecond // and how long it then has to log what it lost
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
			e.Kind, e.Time, e.TraceID = kind, time.Now(), trace.SpanContextFromContext(ctx).TraceID()
		}
		q.add(e)
	}
}

// Queue feeds a sink from a goroutine of its own.
type Queue struct {
	sink Sink
	// Checks wait apart, so that a flood of calls cannot push out the other events.
	checks, others  chan Event
	closing, closed chan struct{}
	abort           context.CancelFunc
	dropped         atomic.Int64
}

// Start starts a sink's queue.
func Start(sink Sink) *Queue {
	ctx, abort := context.WithCancel(context.Background())
	q := &Queue{
		sink: sink, checks: make(chan Event, sink.QueueSize), others: make(chan Event, sink.QueueSize),
		closing: make(chan struct{}), closed: make(chan struct{}), abort: abort,
	}
	go q.run(ctx)
	return q
}

// Dropped counts the events that found no room, or that the sink lost.
func (q *Queue) Dropped() int64 { return q.dropped.Load() }

// Close writes what is queued, as far as time allows.
func (q *Queue) Close() {
	close(q.closing)
	defer time.AfterFunc(closeTimeout, q.abort).Stop()
	select {
	case <-q.closed:
	case <-time.After(closeTimeout + abortTimeout):
	}
}

func (q *Queue) add(e Event) {
	queue := q.others
	if e.Kind == Check {
		queue = q.checks
	}
	select {
	case queue <- e:
	default:
		q.dropped.Add(1)
	}
}

func (q *Queue) empty() bool { return len(q.checks)+len(q.others) == 0 }

func (q *Queue) run(ctx context.Context) {
	defer close(q.closed)
	var batch []Event
	for ctx.Err() == nil {
		select {
		case e := <-q.checks:
			batch = append(batch, e)
		case e := <-q.others:
			batch = append(batch, e)
		case <-q.closing:
			if q.empty() {
				return
			}
			continue
		}
		if len(batch) == q.sink.BatchSize || q.empty() {
			q.dropped.Add(int64(q.sink.Write(ctx, batch)))
			batch = batch[:0]
		}
	}
}
