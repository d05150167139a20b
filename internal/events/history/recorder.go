// Package history keeps what all replicas decided in their store, and reads it back: a capped log of events, and
// counts of calls by minute. Both are gathered in memory, so that no call waits for them.
package history

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/events"
)

// Mode says which events are kept.
type Mode string

// The modes.
const (
	Off     Mode = "off"
	Denials Mode = "denials" // all but plainly allowed calls, refunds and settlements
	All     Mode = "all"
)

// DefaultSize is the log's bound in bytes, unless another is given.
const DefaultSize = 16 << 20

const (
	trafficEvery = 3 * time.Second // it divides a minute
	writeTimeout = 5 * time.Second
	closeTimeout = 2 * time.Second
)

// Store is the part of a counters.Store that holds the history.
type Store interface {
	AppendHistory(ctx context.Context, entries [][]byte, maxBytes int64) error
	ReadHistory(ctx context.Context, before counters.HistoryID, size int) ([]counters.HistoryEntry, error)
	AddTallies(ctx context.Context, tallies []counters.Tally) error
	ReadTallies(ctx context.Context, names []string) ([]map[string]int64, error)
	Now() time.Time
}

// Recorder is the sink that writes the history. It folds events as they come, so a flood has no queue to fill.
type Recorder struct {
	store   Store
	mode    Mode
	size    int64
	entries *folder
	traffic *meter
	flushed time.Time // by the store's clock

	droppedEvents, droppedCalls atomic.Int64
	log                         *slog.Logger
	warn                        rate.Sometimes
}

// NewRecorder returns a recorder that keeps the log within size bytes. It writes nothing until it is started.
func NewRecorder(store Store, mode Mode, size int64, log *slog.Logger) *Recorder {
	return &Recorder{
		store: store, mode: mode, size: size, entries: newFolder(), traffic: newMeter(), flushed: store.Now(),
		log: log, warn: rate.Sometimes{Interval: time.Minute},
	}
}

// DroppedEvents counts the events that found no room, or whose write failed.
func (r *Recorder) DroppedEvents() int64 { return r.droppedEvents.Load() }

// DroppedCalls counts the calls whose counts could not be written.
func (r *Recorder) DroppedCalls() int64 { return r.droppedCalls.Load() }

// Checked implements events.CheckReceiver.
func (r *Recorder) Checked(ctx context.Context, req decision.Request, result decision.Result) {
	if req.DryRun {
		return
	}
	r.traffic.count(&req, &result)
	notable := !result.Allowed() || len(result.Shadow) > 0 || result.ApprovalID != ""
	if notable || r.mode == All {
		r.add(checkEntry(&req, &result), trace.SpanContextFromContext(ctx).TraceID())
	}
}

// Wants implements events.Receiver. Checks come through Checked.
func (r *Recorder) Wants(kind events.Kind, _ decision.Verdict) bool {
	return kind != events.Check && (r.mode == All || !routine(kind))
}

// Receive implements events.Receiver.
func (r *Recorder) Receive(e events.Event) { r.add(eventEntry(&e), e.TraceID) }

func (r *Recorder) add(e entry, id trace.TraceID) {
	if !r.entries.add(&e, id) {
		r.droppedEvents.Add(1)
	}
}

// Start writes once a second. Stop writes what is left, as far as time allows.
func (r *Recorder) Start() (stop func()) {
	ctx, abort := context.WithCancel(context.Background())
	closing, closed := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(closed)
		for last := false; !last; {
			// On the store's whole seconds, so that the counts of a minute end with it.
			select {
			case <-time.After(time.Second - time.Duration(r.store.Now().Nanosecond())):
			case <-closing:
				last = true
			}
			r.flush(ctx, last)
		}
	}()
	return func() {
		defer abort()
		close(closing)
		select {
		case <-closed:
		case <-time.After(closeTimeout):
		}
	}
}

// flush tries each write once, since one that failed may have been applied.
func (r *Recorder) flush(ctx context.Context, last bool) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	before, now := r.flushed, r.store.Now()
	r.flushed = now
	ended := func(period time.Duration) bool { return last || !now.Truncate(period).Equal(before.Truncate(period)) }

	var counted sample
	if ended(trafficEvery) {
		counted = r.traffic.drain()
	}
	if entries, count := r.entries.drain(now, ended(time.Minute)); count > 0 {
		r.report(r.store.AppendHistory(ctx, entries, r.size), &r.droppedEvents, count)
	}
	if calls := counted.total[allowed] + counted.total[denied]; calls > 0 {
		r.report(r.store.AddTallies(ctx, counted.tallies(minuteOf(before))), &r.droppedCalls, calls)
	}
}

func (r *Recorder) report(err error, dropped *atomic.Int64, count int64) {
	if err != nil {
		dropped.Add(count)
		r.warn.Do(func() { r.log.Warn("the history cannot be written", "error", err) })
	}
}

const cutMark = "…"

// clip bounds a name in bytes, and marks the cut.
func clip(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return strings.ToValidUTF8(name[:limit], "") + cutMark
}

// valid makes text fit for protobuf, at no more than its length.
func valid(text string) string { return strings.ToValidUTF8(text, "?") }
