package redisstore

import (
	"context"
	"encoding/binary"
	"sync"
	"time"

	"github.com/tollgate/tollgate/counters"
)

// exactCalls is the most that a limit may admit for its log to keep each call's own time.
const exactCalls = 100

// batch is one run of charge.lua and decide.lua, where its input and reply are drawn.
type batch struct {
	jobs     []*job
	counters []demand
	index    map[string]int // a counter's in counters, and any other key's place in keys
	charged  []int          // each charge's counter, job after job
	special  bool           // whether some job is more than charges to be made

	// These are set once all jobs are in.
	keys         []string
	input, calls []byte
}

// demand is all that a batch asks of a counter.
type demand struct {
	key string
	terms
	place int // in keys, from 1 as in Lua
}

type terms struct {
	window     time.Duration
	costs, max counters.Amount // their sum, and the least
	exact      bool            // whether any cost needs an entry of its own
}

var spareBatches = sync.Pool{New: func() any { return &batch{index: map[string]int{}} }}

func newBatch() *batch {
	b, _ := spareBatches.Get().(*batch)
	return b
}

func (b *batch) recycle() {
	clear(b.jobs)
	clear(b.counters)
	clear(b.keys)
	clear(b.index)
	*b = batch{jobs: b.jobs[:0], counters: b.counters[:0], index: b.index, charged: b.charged[:0], keys: b.keys[:0], input: b.input[:0], calls: b.calls[:0]}
	spareBatches.Put(b)
}

func (b *batch) add(j *job) {
	b.jobs, b.special = append(b.jobs, j), b.special || j.dryRun || j.record != nil || j.ticket != nil
	for _, c := range j.charges {
		k, ok := b.index[c.key]
		if !ok {
			k = len(b.counters)
			b.index[c.key], b.counters = k, append(b.counters, demand{key: c.key, terms: terms{window: c.window, max: c.max}})
		}
		d := &b.counters[k]
		d.costs, d.max = min(d.costs+c.cost, counters.MaxAmount+1), min(d.max, c.max)
		d.exact = d.exact || c.cost <= c.max && c.max <= exactCalls*c.cost
		b.charged = append(b.charged, k)
	}
}

// command returns the script's run. No job may be added afterwards.
func (b *batch) command(ctx context.Context, form scriptForm, c clock) scriptCmd {
	if len(b.input) == 0 {
		b.input = appendFlag(appendIndex(c.appendInput(b.input), len(b.counters)), !b.special)
		b.encodeCounters()
		b.encodeCalls()
	}
	return chargeScript.command(ctx, form, b.keys, b.input, b.calls)
}

// encodeCounters puts counters on equal terms side by side, so that the script reads those once.
func (b *batch) encodeCounters() {
	const sought = 8 // runs, beyond which terms are too varied to be worth the search
	for runs, i := 0, 0; i < len(b.counters); i++ {
		first := &b.counters[i]
		if first.place > 0 {
			continue
		}
		run := b.counters[i : i+1]
		if runs++; runs <= sought {
			run = b.counters[i:]
		}
		for k := range run {
			if d := &run[k]; d.terms == first.terms {
				b.keys = append(b.keys, d.key)
				d.place = len(b.keys)
			}
		}
		b.input = appendNumbers(appendIndex(b.input, len(b.keys)), first.window.Microseconds(), int64(first.costs), int64(first.max))
		b.input = appendFlag(b.input, !first.exact)
	}
}

func (b *batch) encodeCalls() {
	charged := b.charged
	for _, j := range b.jobs {
		record := 0
		if j.record != nil {
			record = b.declare(j.record.key)
		}
		b.calls = appendIndex(append(appendFlag(appendFlag(b.calls, j.dryRun), j.ticket != nil), byte(len(j.charges))), record)
		for i, c := range j.charges {
			b.calls = appendNumbers(appendIndex(b.calls, b.counters[charged[i]].place), int64(c.cost), int64(c.max))
		}
		charged = charged[len(j.charges):]
		if t := j.ticket; t != nil {
			b.calls = appendIndex(appendIndex(b.calls, b.declare(t.states)), b.declare(t.calls))
			b.calls = appendNumbers(append(b.calls, t.digest...), t.takenBy)
		}
		if j.record != nil {
			b.calls = j.record.appendInput(b.calls, j.charges)
		}
	}
}

// declare returns the place in keys of one that is no counter.
func (b *batch) declare(key string) int {
	place, ok := b.index[key]
	if !ok {
		b.keys = append(b.keys, key)
		place = len(b.keys)
		b.index[key] = place
	}
	return place
}

func appendIndex(b []byte, n int) []byte { return binary.LittleEndian.AppendUint16(b, uint16(n)) }

func appendFlag(b []byte, on bool) []byte {
	if on {
		return append(b, 1)
	}
	return append(b, 0)
}

// finish hands each job its part of the reply, or the error, and ends the batch.
func (b *batch) finish(reply []int64, err error) {
	defer b.recycle()
	const verdictSize = 3
	allFit := len(reply) == len(b.counters) && !b.special
	if err == nil && !allFit && len(reply) != len(b.counters)+verdictSize*len(b.jobs) {
		err = errBadReply
	}
	if err != nil {
		for _, j := range b.jobs {
			j.finish(err)
		}
		return
	}
	usage, verdicts := reply[:len(b.counters)], reply[len(b.counters):]
	charged, used := b.charged, make([]counters.Amount, len(b.charged))
	for n, j := range b.jobs {
		verdict := [verdictSize]int64{int64(statusAllowed)}
		if !allFit {
			verdict = [verdictSize]int64(verdicts[n*verdictSize:])
		}
		size := len(j.charges)
		for i, k := range charged[:size] {
			at := b.counters[k].place - 1
			if status(verdict[0]) == statusAllowed && !j.dryRun {
				usage[at] += int64(j.charges[i].cost)
			}
			used[i] = counters.Amount(usage[at])
		}
		j.used, used, charged = used[:size:size], used[size:], charged[size:]
		j.finish(j.decode(verdict))
	}
}
