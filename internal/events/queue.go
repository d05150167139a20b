package events

import (
	"context"
	"sync/atomic"
	"time"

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
