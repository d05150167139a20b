package crossslot

import (
	"context"
	"errors"
	"slices"

	"github.com/tollgate/tollgate/counters/redisstore/internal/batch"
	"github.com/tollgate/tollgate/counters/redisstore/internal/keys"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// Refund returns what a request was charged in any slot, and reports whether anything came back.
func (p *Protocol) Refund(caller batch.Caller, record string) (bool, error) {
	return batch.Detach(p.Scheduler, caller, func(ctx context.Context) (bool, error) {
		u := undoing{Protocol: p, caller: batch.Caller{Context: ctx}, attempt: anyAttempt}
		found, err := u.step(scripts.Refund, record, nil)
		if err == nil && found.State != scripts.Absent {
			u.attempt = found.Attempt
			err = u.abort(found.Slots)
		}
		return u.returned, err
	})
}

// undo takes back the stages that are held, unless a concurrent repeat has committed them.
func (a *attempt) undo() (committed bool, _ error) {
	if a.held == 0 {
		return false, nil
	}
	first, provisional, others := a.record(0).Name, a.provisional(), slotsOf(a.stages[1:])
	if a.request == nil {
		others = others[:a.held-1] // only an earlier try of a request can have come further
	}
	committed, err := batch.Detach(a.Scheduler, a.caller, func(ctx context.Context) (bool, error) {
		u := undoing{Protocol: a.Protocol, caller: batch.Caller{Context: ctx}, attempt: a.number}
		found, err := u.step(scripts.Abandon, first, provisional)
		if err != nil || found.State == scripts.Committed {
			return err == nil, err
		}
		// The first record goes last, so that whoever finds it can finish the job.
		if err := u.abort(slices.Compact(slices.Sorted(slices.Values(slices.Concat(others, found.Slots))))); err != nil {
			return false, err
		}
		_, err = a.Scheduler.Run(u.caller, scripts.Call{Step: scripts.Abort, Attempt: u.attempt, Record: &scripts.Record{Name: first}, Urgent: true})
		return false, err
	})
	if committed {
		a.request.Found = scripts.StoredRecord{State: scripts.Committed, Digest: a.request.Digest}
	}
	return committed, err
}

const anyAttempt = -1

// undoing takes back one attempt, record by record.
type undoing struct {
	*Protocol
	caller   batch.Caller
	attempt  int64
	returned bool // whether any charge came back
}

// step undoes what a record names, and some more operations. It returns the record as it was, if it is the attempt's.
func (u *undoing) step(step scripts.Step, name string, more []scripts.Op) (none scripts.StoredRecord, _ error) {
	// A script must declare its keys, so the record is read first.
	record := &scripts.Record{Name: name}
	_, err := u.Scheduler.Run(u.caller, scripts.Call{Step: scripts.Read, Record: record, Urgent: true})
	attempt := record.Found.Attempt
	if err != nil || record.Found.State == scripts.Absent || u.attempt != anyAttempt && u.attempt != attempt {
		return none, err
	}
	ops, err := record.Undoable(u.Space)
	if err != nil {
		return none, err
	}
	call := scripts.Call{Step: step, Attempt: attempt, Ops: append(ops, more...), Record: record, Urgent: true}
	if _, err := u.Scheduler.Run(u.caller, call); err != nil || record.Found.Attempt != attempt {
		return none, err
	}
	u.returned = u.returned || call.Returned()
	return record.Found, nil
}

// abort takes back what the attempt was charged in other slots.
func (u *undoing) abort(slots []keys.Slot) (err error) {
	for _, slot := range slots {
		_, stageErr := u.step(scripts.Abort, slot.Attempt(u.attempt), nil)
		err = errors.Join(err, stageErr)
	}
	return err
}
