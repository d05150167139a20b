// Package crossslot runs a call whose keys lie in several slots of a cluster, which no script can do at once.
//
// Such a call goes in stages: the grant's own slot first, then the others. A stage leaves a pending record,
// by which it is undone if a later one refuses. That may hold quota for a moment, but never admits too much.
//
// With a request id, the request's record is the first stage's, and decides for all: it is committed
// once every slot has accepted, and stages are undone only if it is not. A retry that finds it
// pending carries on under the same attempt number, so no stage is charged twice. One that finds it
// abandoned, or pending for over a second, undoes that attempt and starts another.
package crossslot

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/batch"
	"github.com/tollgate/tollgate/counters/redisstore/internal/keys"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// undoTTL is how long the records of a call without a request id stay around to be undone.
const undoTTL = 10 * time.Second

// errOvertaken means that a concurrent repeat of the request undid this attempt.
var errOvertaken = errors.New("concurrent repeats of one request keep undoing each other")

// Protocol runs calls across the slots of one Redis.
type Protocol struct {
	Scheduler *batch.Scheduler
	Space     keys.Space
}

// Needed reports whether a call spans slots.
func (p *Protocol) Needed(call *scripts.Call) bool {
	if p.Scheduler.Redis.Sharded() {
		for op := range call.All() {
			if keys.SlotOf(op.Key()) != call.Slot() {
				return true
			}
		}
	}
	return false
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
}

// split puts grants' slots first, so that a grant which is over its own limit never holds quota that others share.
func split(call *scripts.Call) (stages []stage) {
	if call.Record != nil {
		stages = append(stages, stage{slot: keys.SlotOf(call.Record.Key())})
	}
	for _, shared := range []bool{false, true} {
		for _, op := range call.Ops {
			slot := keys.SlotOf(op.Key())
			if slot.IsShared() != shared {
				continue
			}
			i := slices.IndexFunc(stages, func(s stage) bool { return s.slot == slot })
			if i < 0 {
				i, stages = len(stages), append(stages, stage{slot: slot})
			}
			stages[i].ops = append(stages[i].ops, op)
		}
	}
	return stages
}

func slotsOf(stages []stage) (slots []keys.Slot) {
	for _, s := range stages {
		slots = append(slots, s.slot)
	}
	return slots
}

// attempt is one pass of a call through its stages.
type attempt struct {
	*Protocol
	caller  batch.Caller
	request *scripts.Record // nil without a request id
	stages  []stage
	number  int64
	held    int // how many stages, from the first, are applied
}

func (a *attempt) run(dryRun bool) (kept bool, _ error) {
	if a.request != nil {
		a.request.Slots = slotsOf(a.stages[1:])
	}
	refused := false
	for i := range a.stages {
		// Once the call is refused it only looks, to learn the usage and the longest wait.
		passed, err := a.runStage(i, dryRun || refused)
		if err != nil && refused {
			break // the call is decided, whatever this slot would have said
		} else if err != nil {
			return a.fail(err)
		}
		refused = refused || !passed
	}
	if refused || dryRun {
		kept, _ = a.undo() // at worst the stages are held for a window
		return kept, nil
	}
	return a.commit()
}

func (a *attempt) runStage(i int, look bool) (passed bool, _ error) {
	call := scripts.Call{Step: scripts.Hold, Attempt: a.number, Ops: a.stages[i].ops, Record: a.record(i)}
	if look {
		call.Step = scripts.Look
	} else if a.request == nil && i == len(a.stages)-1 {
		call.Step, call.Record = scripts.Apply, nil // nothing can refuse after it
	}
	passed, err := a.Scheduler.Run(a.caller, call)
	if err != nil {
		return false, err
	}
	if r := call.Record; r != nil && r.Unfinished() {
		passed, a.number = true, r.Found.Attempt
		if r.Found.State == scripts.Abandoned && !look {
			err = errOvertaken
		}
	}
	if passed && !look {
		a.held++
	}
	return passed, err
}

// record returns the operation on a stage's record.
func (a *attempt) record(i int) *scripts.Record {
	if a.request != nil && i == 0 {
		return a.request
	}
	r := &scripts.Record{Name: a.stages[i].slot.Attempt(a.number), TTL: undoTTL}
	if a.request != nil {
		r.TTL = a.request.TTL
	}
	return r
}

// fail undoes the attempt, except that after an unclear failure a request's stages stay for its retry to finish.
func (a *attempt) fail(cause error) (kept bool, _ error) {
	if a.request != nil && !errors.Is(cause, errOvertaken) && !errors.Is(cause, counters.ErrUnreadable) && !errors.Is(cause, counters.ErrOverloaded) {
		return false, cause
	}
	kept, err := a.undo()
	if kept {
		return true, nil
	} else if errors.Is(cause, errOvertaken) {
		return false, cmp.Or(err, cause)
	}
	return false, cause
}

// provisional returns the first stage's operations that a commit or an undo must name, beyond what the record does.
func (a *attempt) provisional() []scripts.Op {
	return slices.DeleteFunc(slices.Clone(a.stages[0].ops), func(op scripts.Op) bool { return !op.NeedsCommit() })
}

func (a *attempt) commit() (kept bool, _ error) {
	call := scripts.Call{Step: scripts.Commit, Attempt: a.number, Ops: a.provisional(), Record: a.record(0), Urgent: true}
	if a.request == nil {
		if len(call.Ops) > 0 {
			_, _ = a.Scheduler.Run(a.caller, call) // what stays provisional soon counts as final
		}
		return true, nil
	}
	passed, err := a.Scheduler.Run(a.caller, call)
	if err != nil || passed || a.request.Found.State == scripts.Committed && a.request.Found.Attempt == a.number {
		return err == nil, err
	}
	return a.fail(errOvertaken)
}
