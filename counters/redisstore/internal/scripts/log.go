package scripts

import (
	"time"

	"github.com/tollgate/tollgate/counters"
)

// exactCalls is the most that a limit may admit for its log to keep each call's own time.
const exactCalls = 100

const onCalendar = 2

// periods is the bounds of three periods, among which Redis's clock chooses. Lua knows no time zones.
type periods [4]int64

func periodsAround(calendar counters.Calendar, now time.Time) periods {
	start, end := calendar.Bounds(now)
	before, _ := calendar.Bounds(start.Add(-time.Microsecond))
	_, after := calendar.Bounds(end)
	return periods{before.UnixMicro(), start.UnixMicro(), end.UnixMicro(), after.UnixMicro()}
}

// demands adds up what a batch asks of each counter, so that log.lua can deal with it at once.
type demands struct {
	all     []demand
	index   map[string]int // in all
	special bool           // whether some call is more than charges to be made
}

type demand struct {
	key string
	terms
	place int // in KEYS, from 1 as in Lua
	used  counters.Amount
}

type terms struct {
	window     time.Duration
	costs, max counters.Amount // their sum, and the least
	exact      bool            // whether any cost needs an entry of its own
	periods    periods
}

func (ds *demands) of(c *Charge) *demand { return &ds.all[ds.index[c.Counter]] }

func (ds *demands) add(call *Call) {
	ds.special = ds.special || call.Step != Apply || call.Record != nil
	for _, op := range call.Ops {
		c, ok := op.(*Charge)
		if !ok {
			ds.special = true
			continue
		}
		k, ok := ds.index[c.Counter]
		if !ok {
			k = len(ds.all)
			ds.index[c.Counter], ds.all = k, append(ds.all, demand{key: c.Counter, terms: terms{window: c.Window, max: c.Max, periods: c.periods}})
		}
		d := &ds.all[k]
		if !call.checks() {
			d.exact = d.exact || c.excess != nil // its maximum is not known, and may be small
			continue                             // nothing can be planned, since an undo may change the counter first
		}
		d.costs, d.max = min(d.costs+c.Cost, counters.MaxAmount+1), min(d.max, c.Max)
		d.exact = d.exact || c.Cost <= c.Max && c.Max <= exactCalls*c.Cost
	}
}

// encode puts counters on equal terms side by side, so that the script reads those once.
func (ds *demands) encode(in input, keys []string) (input, []string) {
	const sought = 8 // runs, beyond which terms are too varied to be worth the search
	in = in.index(len(ds.all)).flag(!ds.special)
	for runs, i := 0, 0; i < len(ds.all); i++ {
		first := &ds.all[i]
		if first.place > 0 {
			continue
		}
		run := ds.all[i : i+1]
		if runs < sought {
			run = ds.all[i:]
		}
		runs++
		for k := range run {
			if d := &run[k]; d.terms == first.terms {
				keys = append(keys, d.key)
				d.place = len(keys)
			}
		}
		in = in.index(len(keys)).numbers(first.window.Microseconds(), int64(first.costs), int64(first.max))
		if first.periods == (periods{}) {
			in = in.flag(!first.exact)
		} else {
			in = append(in, onCalendar).numbers(first.periods[:]...)
		}
	}
	return in, keys
}

// start takes each counter's usage before the batch from the head of the reply.
func (ds *demands) start(values []any) {
	for i := range ds.all {
		used, _ := values[ds.all[i].place-1].(int64)
		ds.all[i].used = counters.Amount(used)
	}
}

// follow tells a call's charges the usage that they met, and adds what they spent.
func (ds *demands) follow(call *Call, reply Reply) {
	for i, op := range call.Ops {
		if c, ok := op.(*Charge); ok {
			d := ds.of(c)
			reply.answers[i].used = d.used
			if reply.passed && call.applies() {
				d.used += c.Cost
			}
		}
	}
}

func (ds *demands) emptied() demands {
	clear(ds.all)
	clear(ds.index)
	return demands{all: ds.all[:0], index: ds.index}
}

// Usage sums the entries of a log, as drawn in log.lua, that still count.
func Usage(value string, now time.Time, window time.Duration) (used counters.Amount, readable bool) {
	const version, header, entry = 1, 17, 16
	if len(value) < header+entry || (len(value)-header)%entry != 0 || value[0] != version {
		return 0, false
	}
	total, newest := numberAt(value, header-8), numberAt(value, header)
	if total < 0 || newest >= 1<<53 {
		return 0, false
	}
	horizon := max(now.UnixMicro(), newest) - window.Microseconds()
	for at := header; at < len(value) && numberAt(value, at) > horizon; at += entry {
		used += counters.Amount(numberAt(value, at+8))
	}
	return used, true
}
