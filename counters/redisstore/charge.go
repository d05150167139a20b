package redisstore

import (
	"context"
	"slices"
	"sync"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/batch"
	"github.com/tollgate/tollgate/counters/redisstore/internal/crossslot"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// Charge implements counters.Store. If ctx carries a recording span, it adds a child span.
func (s *Store) Charge(ctx context.Context, call counters.Call) (counters.Outcome, error) {
	span := startSpan(ctx, len(call.Charges))
	outcome, err := s.finish(s.start(ctx, &call))
	span.end(err != nil)
	return outcome, err
}

// ChargeBatch implements counters.Store. It stops after a call that needs approval. One that spans a
// cluster's slots goes alone, so that its neighbours use none of its time.
func (s *Store) ChargeBatch(ctx context.Context, calls []counters.Call) []counters.Answer {
	started, charges := make([]*job, 0, len(calls)), 0
	for i := range calls {
		j := s.start(ctx, &calls[i])
		if j.spansSlots && i > 0 {
			break // nothing of it is queued
		}
		started, charges = append(started, j), charges+len(j.charges)
		if j.approval != nil || j.spansSlots {
			break
		}
	}
	span := startSpan(ctx, charges)
	answers := make([]counters.Answer, len(started))
	for i, j := range started {
		answers[i].Outcome, answers[i].Err = s.finish(j)
	}
	span.end(slices.ContainsFunc(answers, func(a counters.Answer) bool { return a.Err != nil }))
	return answers
}

// Refund implements counters.Store. After an error it is safe to repeat.
func (s *Store) Refund(ctx context.Context, request counters.RequestKey) (bool, error) {
	caller := batch.Caller{Context: ctx}
	p, err := s.connect(caller)
	if err != nil {
		return false, err
	}
	return p.Refund(caller, s.keys.Request(request))
}

// job is a call as operations. It shares no memory with its caller, who may stop waiting.
type job struct {
	task     batch.Task
	charges  []scripts.Charge
	approval *scripts.Approval

	caller     batch.Caller
	redis      *crossslot.Protocol
	spansSlots bool
	err        error
}

// spareJobs holds only jobs that were answered, and so are no longer in a queue.
var spareJobs = sync.Pool{New: func() any { return new(job) }}

// start queues a call, unless it spans slots.
func (s *Store) start(ctx context.Context, call *counters.Call) *job {
	if err := call.Validate(); err != nil {
		return &job{err: err}
	}
	j := s.jobFor(call)
	if j.task.Size() == 0 {
		return j
	}
	j.caller = batch.Caller{Context: ctx, Deadline: call.Deadline}
	j.redis, j.err = s.connect(j.caller)
	j.spansSlots = j.err == nil && j.redis.Needed(&j.task.Call)
	if j.err == nil && !j.spansSlots {
		j.redis.Scheduler.Start(j.caller, &j.task)
	}
	return j
}

// jobFor lists a call's operations. Where several refuse it, the last has the say.
func (s *Store) jobFor(call *counters.Call) *job {
	j, _ := spareJobs.Get().(*job)
	j.charges, j.approval, j.spansSlots = slices.Grow(j.charges[:0], len(call.Charges)), nil, false
	ops := scripts.Call{Step: scripts.Apply, Ops: j.task.Ops[:0]}
	if call.DryRun {
		ops.Step = scripts.Look
	}
	for i := range call.Charges {
		c := &call.Charges[i]
		j.charges = append(j.charges, scripts.Charge{Counter: s.keys.Counter(&c.Key), Window: c.Key.Window, Cost: min(c.Cost, counters.MaxAmount+1), Max: c.Max})
		ops.Ops = append(ops.Ops, &j.charges[i])
	}
	if call.Approval != nil {
		j.approval = scripts.NewApproval(s.keys, call.Approval)
		ops.Ops = append(ops.Ops, j.approval)
	}
	if r := call.Request; r != nil {
		ops.Attempt, ops.Record = scripts.Random(), &scripts.Record{Name: s.keys.Request(r.RequestKey), TTL: r.TTL, Digest: r.Digest}
	}
	j.task.Call = ops
	return j
}

// finish waits for a call that was started, and does whatever else it takes.
func (s *Store) finish(j *job) (counters.Outcome, error) {
	kept, err := j.decide()
	if err != nil {
		return counters.Outcome{}, err
	}
	outcome := counters.Outcome{Status: counters.Allowed, Used: make([]counters.Amount, 0, len(j.charges))}
	for op := range j.task.All() {
		op.Report(&outcome, kept)
	}
	if outcome.Status == counters.Held || outcome.Status == counters.TooManyHeld {
		outcome.Used = nil // the call has not reached its limits
	}
	if outcome.Status == counters.Held && !j.approval.Exists() && j.task.Step != scripts.Look {
		return s.openApproval(j)
	}
	if !j.spansSlots { // a stage that was given up may still be queued
		j.caller = batch.Caller{}
		spareJobs.Put(j)
	}
	return outcome, nil
}

// decide reports whether the call's effects stand.
func (j *job) decide() (kept bool, _ error) {
	call := &j.task.Call
	if j.err != nil || call.Size() == 0 {
		return false, j.err
	}
	if !j.spansSlots {
		err := j.redis.Scheduler.Wait(&j.task)
		if err != nil || call.Record == nil || !call.Record.Unfinished() {
			return call.Passed && call.Step == scripts.Apply, err
		}
		j.spansSlots = true // as an earlier try did, under another policy
	}
	return j.redis.Run(j.caller, call)
}
