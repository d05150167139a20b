package counters

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tollgate/tollgate/internal/sealed"
)

// MemoryOptions configures NewMemory. The zero value is ready to use.
type MemoryOptions struct {
	// Now replaces the clock, for tests and simulations.
	Now func() time.Time
}

// NewMemory returns a store that keeps its counters in this process and frees the idle ones.
// It needs no closing.
func NewMemory(opts MemoryOptions) Store {
	if opts.Now == nil {
		// The monotonic clock, so that setting the system's time releases nothing.
		start := time.Now()
		opts.Now = func() time.Time { return start.Add(time.Since(start)) }
	}
	return &memory{clock: opts.Now, suspensions: map[string]Suspension{}}
}

type memory struct {
	sealed.Seal
	clock func() time.Time

	mu       sync.Mutex
	counters expiring[Key, *memoryCounter]
	records  expiring[RequestKey, *memoryRecord]
	created  uint64

	approvals   expiring[string, *grantApprovals]
	suspensions map[string]Suspension
}

type memoryCounter struct {
	slidingLog
	serial uint64 // the order of creation, which is the order of a listing
}

func (c *memoryCounter) expiry() micros { return c.newest() + c.window }

func (m *memory) now() micros { return micros(m.clock().UnixMicro()) }

func (m *memory) Charge(_ context.Context, call Call) (Outcome, error) {
	if err := call.Validate(); err != nil {
		return Outcome{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	m.counters.sweep(now)
	m.records.sweep(now)
	m.approvals.sweep(now)

	out := m.check(now, call.Charges)
	if status, repeated := m.repeat(now, call.Request); repeated {
		return Outcome{Status: status, Used: out.Used}, nil
	}
	if held, ok := m.hold(now, call); ok {
		return held, nil
	}
	if out.Status == Allowed && !call.DryRun {
		out.UsedApproval = m.useApproval(call.Approval)
		for i := range call.Charges {
			m.spend(now, &call.Charges[i])
			out.Used[i] += call.Charges[i].Cost
		}
		m.record(now, call)
	}
	return out, nil
}

func (m *memory) ChargeBatch(ctx context.Context, calls []Call) []Answer {
	answers := make([]Answer, len(calls))
	for i, call := range calls {
		answers[i].Outcome, answers[i].Err = m.Charge(ctx, call)
	}
	return answers
}

func (m *memory) check(now micros, charges []Charge) Outcome {
	out := Outcome{Status: Allowed, Used: make([]Amount, len(charges))}
	for i := range charges {
		var log slidingLog
		if c, ok := m.counters.items[charges[i].Key]; ok {
			log = c.slidingLog
		}
		var wait time.Duration
		if out.Used[i], wait = log.check(now, &charges[i]); wait > out.Wait {
			out.Status, out.Blocker, out.Wait = Limited, i, wait
		}
	}
	return out
}

func (m *memory) spend(now micros, charge *Charge) {
	if charge.Cost == 0 {
		return
	}
	c, ok := m.counters.items[charge.Key]
	if !ok {
		m.created++
		c = &memoryCounter{slidingLog{window: micros(charge.Key.Window.Microseconds())}, m.created}
		m.counters.put(charge.Key, c)
	}
	c.spend(now, charge)
}

func (m *memory) Read(_ context.Context, keys []Key) ([]Usage, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	var usages []Usage
	for _, key := range keys {
		if c, ok := m.counters.items[key]; ok {
			if _, used := c.live(now); used > 0 {
				usages = append(usages, Usage{Key: key, Used: used})
			}
		}
	}
	return usages, nil
}

func (m *memory) List(_ context.Context, filter Filter, cursor string, size int) (Page, error) {
	after, err := strconv.ParseUint(cmp.Or(cursor, "0"), 10, 64)
	if err != nil {
		return Page{}, ErrBadCursor
	}
	size = max(size, 1)
	type row struct {
		Usage
		serial uint64
	}
	var rows []row // the lowest serials, in order; one more than a page shows that another follows

	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	for key, c := range m.counters.items {
		if c.serial <= after || len(rows) > size && c.serial > rows[size].serial || !filter.Matches(key) {
			continue
		}
		if _, used := c.live(now); used > 0 {
			i, _ := slices.BinarySearchFunc(rows, c.serial, func(r row, s uint64) int { return cmp.Compare(r.serial, s) })
			rows = slices.Insert(rows, i, row{Usage{Key: key, Used: used}, c.serial})
			rows = rows[:min(len(rows)-1, size)+1] // size+1 could overflow
		}
	}

	var page Page
	if len(rows) > size {
		rows = rows[:size]
		page.Next = strconv.FormatUint(rows[size-1].serial, 10)
	}
	for _, r := range rows {
		page.Counters = append(page.Counters, r.Usage)
	}
	return page, nil
}

func (m *memory) Reset(_ context.Context, keys []Key) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		delete(m.counters.items, key)
	}
	return nil
}

func (*memory) Ping(context.Context) error { return nil }
