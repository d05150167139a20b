package crossslot

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/batch"
	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
	"github.com/tollgate/tollgate/counters/redisstore/internal/keys"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// An undo is tried again, after a growing pause, until Redis answers or this long has passed.
const undoFor = time.Minute

// undo takes back whatever may be held, and goes on after the caller has left. It reports whether it found
// the attempt committed, by a concurrent repeat or by a commit whose answer was lost.
func (a *attempt) undo(permit batch.Permit) bool {
	committed, done := false, make(chan struct{})
	permit.Go(func(open context.Context) {
		defer close(done)
		var held []keys.Slot
		for _, s := range a.stages {
			if s.hold != nil && a.Scheduler.Ran(s.hold) {
				held = append(held, s.slot)
			}
		}
		caller := batch.Caller{Context: open, Deadline: time.Now().Add(undoFor), Grant: a.caller.Grant, Underway: true}
		for pause := 10 * time.Millisecond; len(held) > 0 && !caller.HasLeft(time.Now()); pause = min(2*pause, time.Second) {
			var err error
			committed, err = a.takeBack(caller, held[1:])
			if err == nil || errors.Is(err, counters.ErrUnreadable) || conn.Forbidden(err) {
				return
			}
			_ = batch.Caller{Context: open, Deadline: time.Now().Add(pause)}.Wait(nil)
		}
	})
	if a.caller.Wait(done) != nil || !committed {
		return false
	}
	a.request.Found = scripts.StoredRecord{State: scripts.Committed, Digest: a.request.Digest}
	return true
}

// takeBack first abandons the record that decides, unless it is committed. No commit can follow that.
func (a *attempt) takeBack(caller batch.Caller, others []keys.Slot) (committed bool, _ error) {
	u, first := undoing{Protocol: a.Protocol, caller: caller, attempt: a.number}, a.record(a.stages[0]).Name
	found, err := u.step(scripts.Abandon, first, a.provisional())
	if err != nil || found.State == scripts.Committed {
		return err == nil, err
	}
	// Another try of the request may have come further, and even have been settled.
	u.costs = found.Costs
	if err := u.abort(slices.Compact(slices.Sorted(slices.Values(slices.Concat(others, found.Slots))))); err != nil {
		return false, err
	}
	// The first record goes last, so that whoever finds it can finish the job.
	_, err = a.Scheduler.Run(caller, scripts.Call{Step: scripts.Abort, Attempt: u.attempt, Record: &scripts.Record{Name: first}, Urgent: true})
	return false, err
}

const anyAttempt = -1

// undoing takes back one attempt, record by record.
type undoing struct {
	*Protocol
	caller  batch.Caller
	attempt int64
	costs   counters.Costs // what stays charged; nil for nothing

	returned bool // whether any charge came back
	excess   []counters.Excess
}

// read comes first, since a script must declare its keys.
func (u *undoing) read(name string) (*scripts.Record, error) {
	record := &scripts.Record{Name: name}
	_, err := u.Scheduler.Run(u.caller, scripts.Call{Step: scripts.Read, Record: record, Urgent: true})
	return record, err
}

// step undoes what a record names, and some more operations. It returns the record as it was, if it is the attempt's.
func (u *undoing) step(step scripts.Step, name string, more []scripts.Op) (none scripts.StoredRecord, _ error) {
	record, err := u.read(name)
	if err != nil || record.Found.State == scripts.Absent || u.attempt != anyAttempt && u.attempt != record.Found.Attempt {
		return none, err
	}
	return u.advance(step, record, more)
}

// advance is step for a record that was read.
func (u *undoing) advance(step scripts.Step, record *scripts.Record, more []scripts.Op) (none scripts.StoredRecord, _ error) {
	ops, err := record.Found.Undoable(u.Space, u.costs, u.Now)
	if err != nil {
		return none, err
	}
	attempt := record.Found.Attempt
	record.Costs = u.costs
	call := scripts.Call{Step: step, Attempt: attempt, Ops: append(ops, more...), Record: record, Urgent: true}
	if _, err := u.Scheduler.Run(u.caller, call); err != nil || record.Found.Attempt != attempt {
		return none, err
	}
	u.returned, u.excess = u.returned || call.Returned(), append(u.excess, call.Excess()...)
	return record.Found, nil
}

// abort takes back what the attempt was charged in other slots, but for the costs that stay.
func (u *undoing) abort(slots []keys.Slot) (err error) {
	for _, slot := range slots {
		_, stageErr := u.step(scripts.Abort, slot.Attempt(u.attempt), nil)
		err = errors.Join(err, stageErr)
	}
	return err
}
