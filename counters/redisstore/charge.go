package redisstore

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/batch"
)

// Charge implements counters.Store. If ctx carries a recording span, it adds a child span.
func (s *Store) Charge(ctx context.Context, call counters.Call) (counters.Outcome, error) {
	span := s.startSpan(ctx, len(call.Charges))
	outcome, err := s.finish(s.start(batch.Caller{Context: ctx, Grant: call.Grant}, &call))
	span.end(err)
	return outcome, err
}

// ChargeBatch implements counters.Store. It stops after a call that needs approval. One that spans a
// cluster's slots goes alone, so that its neighbours use none of its time.
func (s *Store) ChargeBatch(ctx context.Context, calls []counters.Call) []counters.Answer {
	started, charges := make([]*job, 0, len(calls)), 0
	caller := batch.Caller{Context: ctx, Grant: majority(calls), Sequence: new(batch.Sequence)}
	for i := range calls {
		j := s.start(caller, &calls[i])
		if j.spansSlots && i > 0 {
			break // nothing of it is queued
		}
		started, charges = append(started, j), charges+len(j.charges)
		if j.approval != nil || j.spansSlots {
			break
		}
	}
	span := s.startSpan(ctx, charges)
	answers := make([]counters.Answer, len(started))
	var failure error
	for i, j := range started {
		answers[i].Outcome, answers[i].Err = s.finish(j)
		failure = cmp.Or(failure, answers[i].Err)
	}
	span.end(failure)
	return answers
}

// majority returns the grant of most of the calls, if there is one, and otherwise of any. To keep their order,
// they all take that grant's turns.
func majority(calls []counters.Call) (grant string) {
	lead := 0
	for i := range calls {
		if lead == 0 {
			grant = calls[i].Grant
		}
		if calls[i].Grant == grant {
			lead++
		} else {
			lead--
		}
	}
	return grant
}

// Refund implements counters.Store. After an error it is safe to repeat.
func (s *Store) Refund(ctx context.Context, request counters.RequestKey) (bool, error) {
	caller := batch.Caller{Context: ctx, Grant: request.Grant}
	p, err := s.connect(caller)
	if err != nil {
		return false, err
	}
	return p.Refund(caller, request)
}

// Settle implements counters.Store.
func (s *Store) Settle(ctx context.Context, settlement counters.Settlement) (counters.Settled, error) {
	if err := settlement.Validate(); err != nil {
		return counters.Settled{}, err
	}
	caller := batch.Caller{Context: ctx, Grant: settlement.Grant}
	p, err := s.connect(caller)
	if err != nil {
		return counters.Settled{}, err
	}
	costs := counters.Costs{} // the caller may stop waiting
	maps.Copy(costs, settlement.Costs)
	settlement.Costs, settlement.Optional = costs, slices.Clone(settlement.Optional)
	return p.Settle(caller, settlement)
}
