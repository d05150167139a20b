// Package crossslot runs a call whose keys lie in several slots of a cluster, which no script can do at once.
//
// Such a call first looks at every slot, so that one which will be refused holds nothing. Then it goes in
// stages: the grant's own slot first, so that a grant over its own limit never holds quota that others share,
// and then the others side by side. A stage leaves a pending record, by which it is undone if another refuses
// or the caller gives up. That may hold quota for a moment, but never admits too much.
//
// With a request id, the request's record is the first stage's, and decides for all: it is committed
// once every slot has accepted, and stages are undone only if it is not. A retry that finds it
// pending carries on under the same attempt number, so no stage is charged twice. One that finds it
// abandoned, or pending for over a second, undoes that attempt and starts another.
package crossslot

import (
	"errors"
	"slices"
	"time"

	"github.com/tollgate/tollgate/counters/redisstore/internal/batch"
	"github.com/tollgate/tollgate/counters/redisstore/internal/keys"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// errOvertaken means that a concurrent repeat of the request undid this attempt.
var errOvertaken = errors.New("concurrent repeats of one request keep undoing each other")

// errMayBeRepeat is no outage, since a call that a limit has refused must not fail open.
var errMayBeRepeat = errors.New("a limit is full, and the request's record, which may show a repeat, cannot be read")

// Protocol runs calls across the slots of one Redis.
type Protocol struct {
	Scheduler *batch.Scheduler
	Space     keys.Space
	Now       func() time.Time // Redis's, roughly
	room      room
}

// Needed reports whether a call cannot run in one script.
func (p *Protocol) Needed(call *scripts.Call) bool {
	return p.Scheduler.Redis.Sharded() && call.SpansSlots()
}

// Run does what Look or Apply would do in one slot, and reports whether the call's effects stand.
func (p *Protocol) Run(caller batch.Caller, call *scripts.Call) (kept bool, err error) {
	for range 3 {
		a := attempt{Protocol: p, caller: caller, request: call.Record, stages: split(call), number: scripts.Random()}
		kept, err = a.run(call.Step == scripts.Look)
		if !errors.Is(err, errOvertaken) {
			break
		}
	}
	return kept, err
}

// stage is a call's operations in one slot.
type stage struct {
	slot keys.Slot
	ops  []scripts.Op
	hold *batch.Task // once it was asked to
}

// split puts grants' slots first.
func split(call *scripts.Call) (stages []*stage) {
	if call.Record != nil {
		stages = append(stages, &stage{slot: keys.SlotOf(call.Record.Key())})
	}
	for _, shared := range []bool{false, true} {
		for _, op := range call.Ops {
			slot := keys.SlotOf(op.Key())
			if slot.IsShared() != shared {
				continue
			}
			i := slices.IndexFunc(stages, func(s *stage) bool { return s.slot == slot })
			if i < 0 {
				i, stages = len(stages), append(stages, &stage{slot: slot})
			}
			stages[i].ops = append(stages[i].ops, op)
		}
	}
	if call.Record != nil {
		call.Record.Slots = nil
		for _, s := range stages[1:] {
			call.Record.Slots = append(call.Record.Slots, s.slot)
		}
	}
	return stages
}
