package scripts

import (
	"cmp"
	"context"
	"errors"
	"sync"
)

var errBadReply = errors.New("the script's reply has the wrong shape")

// Batch is calls that share one run of main.lua. They must be equally urgent and, on a cluster, in one slot.
type Batch struct {
	members []*Call
	demands demands
	places  map[string]int // in keys, of those that are no counters

	// These are set once all calls are in.
	keys            []string
	counters, calls input
}

var spareBatches = sync.Pool{New: func() any {
	return &Batch{demands: demands{index: map[string]int{}}, places: map[string]int{}}
}}

// NewBatch returns an empty batch.
func NewBatch() *Batch {
	b, _ := spareBatches.Get().(*Batch)
	return b
}

// Add appends a call.
func (b *Batch) Add(call *Call) {
	b.members = append(b.members, call)
	b.demands.add(call)
}

// Run returns the command to send. No call may be added afterwards.
func (b *Batch) Run(ctx context.Context, clock Clock, withSource bool) Run {
	if len(b.calls) == 0 {
		b.counters, b.keys = b.demands.encode(b.counters, b.keys)
		for _, call := range b.members {
			b.calls = append(b.calls.name(string(call.Step)).numbers(call.Attempt), byte(call.Size()))
			for op := range call.All() {
				op.encode(b, call)
			}
		}
	}
	s := &ordinary
	if b.members[0].Urgent {
		s = &urgent
	}
	return s.run(ctx, withSource, b.keys, clock.input(), b.counters, b.calls)
}

// declare returns the place in KEYS of a key that is no counter.
func (b *Batch) declare(key string) int {
	place, ok := b.places[key]
	if !ok {
		b.keys = append(b.keys, key)
		place = len(b.keys)
		b.places[key] = place
	}
	return place
}

// Finish gives each call, by its number, its reply or the run's error. It ends the batch.
func (b *Batch) Finish(run Run, deliver func(call int, reply Reply, err error)) {
	defer b.recycle()
	values, err := run.Slice()
	size := 0
	for _, call := range b.members {
		size += call.Size()
	}
	counters := len(b.demands.all)
	allPassed := len(values) == counters && !b.demands.special
	if err != nil || !allPassed && len(values) != counters+len(b.members)+size {
		for i := range b.members {
			deliver(i, Reply{}, cmp.Or(err, errBadReply))
		}
		return
	}
	b.demands.start(values)
	values, answers := values[counters:], make([]answer, size)
	for i, call := range b.members {
		reply := Reply{passed: allPassed, answers: answers[:call.Size()]}
		answers = answers[call.Size():]
		if !allPassed {
			reply.passed = values[0] == int64(1)
			for k := range reply.answers {
				reply.answers[k].number, _ = values[1+k].(int64)
				reply.answers[k].value, _ = values[1+k].(string)
			}
			values = values[1+call.Size():]
		}
		b.demands.follow(call, reply)
		deliver(i, reply, nil)
	}
}

func (b *Batch) recycle() {
	clear(b.members)
	clear(b.places)
	clear(b.keys)
	*b = Batch{b.members[:0], b.demands.emptied(), b.places, b.keys[:0], b.counters[:0], b.calls[:0]}
	spareBatches.Put(b)
}
