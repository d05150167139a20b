package history

import (
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/events"
)

const (
	entriesPerMinute = 100     // for each source
	maxSources       = 1 << 15 // in a minute
	maxPending       = 8192    // agents' entries between two writes
	maxActions       = 1024    // and the room beyond that for operators'
)

// source is what has a cap of its own, so that a grant's allowed calls cannot hide its denials or approvals.
type source struct {
	grant   string
	kind    events.Kind
	verdict decision.Verdict
}

type quota struct {
	used     int
	overflow *run
}

// run is an entry and its repeats.
type run struct {
	entry
	count int64
	last  time.Time
	trace trace.TraceID
}

// folder holds the entries that are not written yet.
type folder struct {
	mu      sync.Mutex
	pending []*run
	repeats map[entry]*run
	quotas  map[source]*quota
}

func newFolder() *folder { return &folder{repeats: map[entry]*run{}, quotas: map[source]*quota{}} }

// add reports whether there was room.
func (f *folder) add(e *entry, id trace.TraceID) bool {
	e.grant, e.tool, e.server = clip(e.grant, maxText), clip(e.tool, maxName), clip(e.server, maxName)
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.runFor(e)
	if r == nil {
		return false
	}
	r.count++
	r.last, r.trace = time.Now(), id
	return true
}

func (f *folder) runFor(e *entry) *run {
	if !e.byAgent() {
		return f.begin(e, maxPending+maxActions)
	}
	if r := f.repeats[*e]; r != nil {
		return r
	}
	q := f.quotaFor(source{e.grant, e.kind, e.outcome.verdict})
	if q == nil {
		return nil
	}
	if q.used == entriesPerMinute {
		if q.overflow == nil {
			q.overflow = &run{entry: entry{kind: Overflow, grant: strings.Clone(e.grant), outcome: outcome{verdict: e.outcome.verdict}}}
		}
		return q.overflow
	}
	r := f.begin(e, maxPending)
	if r != nil {
		q.used++
		f.repeats[r.entry] = r
	}
	return r
}

func (f *folder) quotaFor(s source) *quota {
	q := f.quotas[s]
	if q == nil && len(f.quotas) < maxSources {
		q, s.grant = new(quota), strings.Clone(s.grant)
		f.quotas[s] = q
	}
	return q
}

func (f *folder) begin(e *entry, room int) *run {
	if len(f.pending) >= room {
		return nil
	}
	r := &run{entry: *e}
	// A name may be part of a large request, which must not stay in memory for it.
	r.grant, r.tool, r.server = strings.Clone(e.grant), strings.Clone(e.tool), strings.Clone(e.server)
	f.pending = append(f.pending, r)
	return r
}

// drain returns the entries, oldest first and timed by the store's clock, and how many events they stand for.
func (f *folder) drain(now time.Time, minuteEnded bool) (entries [][]byte, count int64) {
	var quotas map[source]*quota
	f.mu.Lock()
	runs, localNow := f.pending, time.Now()
	f.pending, f.repeats = nil, map[entry]*run{}
	// A full table starts afresh, or new grants would be left out for the rest of the minute.
	if minuteEnded || len(f.quotas) == maxSources {
		quotas, f.quotas = f.quotas, map[source]*quota{}
	}
	f.mu.Unlock()

	for _, q := range quotas {
		if q.overflow != nil {
			runs = append(runs, q.overflow)
		}
	}
	slices.SortStableFunc(runs, func(a, b *run) int { return a.last.Compare(b.last) })
	for _, r := range runs {
		entries = append(entries, r.encode(now.Add(r.last.Sub(localNow)), r.count, r.trace))
		count += r.count
	}
	return entries, count
}
