package scripts

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/tollgate/tollgate/counters"
)

// Charge spends a cost on a counter, if it fits under a maximum.
type Charge struct {
	Counter   string
	Window    time.Duration
	Cost, Max counters.Amount

	periods    periods
	lasts      time.Duration    // about how long a charge counts, if that is less than the window
	excess     *counters.Excess // set if a settlement raises the cost
	used, paid counters.Amount
	wait       time.Duration
	returned   bool
	capped     bool
	unused     atomic.Bool // as last seen; a Cap in another slot reads it
}

// Schedule puts the charge on a calendar, given about what time it is in Redis.
func (c *Charge) Schedule(calendar counters.Calendar, now time.Time) {
	c.periods = periodsAround(calendar, now)
	c.lasts = time.UnixMicro(c.periods[2]).Sub(now)
}

// Excess returns what a settlement charged beyond the reservations.
func (c *Call) Excess() (all []counters.Excess) {
	for _, op := range c.Ops {
		if charge, ok := op.(*Charge); ok && charge.excess != nil && charge.excess.Used > 0 {
			all = append(all, *charge.excess)
		}
	}
	return all
}

// Returned reports whether an undo gave any cost back.
func (c *Call) Returned() bool {
	return slices.ContainsFunc(c.Ops, func(op Op) bool {
		charge, ok := op.(*Charge)
		return ok && charge.returned
	})
}

// Key implements Op.
func (c *Charge) Key() string { return c.Counter }

// Roomy implements Roomy. Whether a capped counter is new can be learnt only by a look.
func (c *Charge) Roomy() bool {
	const calls = 1000
	return !c.capped && c.Max-c.used-c.paid >= max(c.Max/10, calls*c.Cost)
}

// Report implements Op. The charge that must wait longest is the blocker, or the first of several.
func (c *Charge) Report(o *counters.Outcome, kept bool) {
	used := c.used
	if kept {
		used += c.paid
	} else if c.wait > o.Wait {
		o.Status, o.Blocker, o.Wait = counters.Limited, len(o.Used), c.wait
	}
	o.Used = append(o.Used, used)
}

func (c *Charge) encode(b *Batch, _ *Call) {
	b.calls = b.calls.name("charge").index(b.demands.of(c).place).numbers(int64(c.Cost), int64(c.Max))
}

func (c *Charge) decode(a answer, call *Call) error {
	if c.excess != nil {
		c.excess.Used = counters.Amount(a.number)
		return nil
	} else if !call.checks() {
		c.returned = a.number > 0
		return nil
	}
	c.used, c.paid, c.wait = a.used, 0, time.Duration(a.number)*time.Microsecond
	c.unused.Store(c.used == 0)
	if a.number < 0 {
		c.wait = counters.Never
	}
	if call.Passed && call.applies() {
		c.paid = c.Cost
	}
	return nil
}
