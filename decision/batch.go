package decision

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tollgate/tollgate/counters"
)

// MaxBatch is the most requests that CheckBatch takes.
const MaxBatch = 1000

// maxSideBySide is how many of one grant's calls in a batch wait for the store apart from each other.
const maxSideBySide = 32

// maxBatchWaits is for how many store timeouts a batch goes on in steps, for calls that ask about those before them.
const maxBatchWaits = 10

// CheckBatch decides calls in order, each as Check would, in far fewer round trips. A malformed request
// is denied without harm to the others; the only error is for too many.
func (e *Engine) CheckBatch(ctx context.Context, reqs []Request) ([]Result, error) {
	if len(reqs) > MaxBatch {
		return nil, fmt.Errorf("%w: a batch has more than the limit of %d checks", ErrInvalidRequest, MaxBatch)
	}
	turns := e.takeTurns(ctx, reqs...)
	defer turns.release()
	all, pending := make([]*call, len(reqs)), make([]*call, 0, len(reqs))
	start, leavesMarks := time.Now(), false
	for i := range reqs {
		c := newCall(&reqs[i])
		all[i] = c
		if err := c.read(); err != nil {
			c.result = Result{Verdict: Deny, Reason: ReasonInvalidRequest, Message: fmt.Sprintf("The call was refused: %v.", err)}
			continue
		}
		c.goesOn = e.begin(ctx, c, turns)
		switch {
		case !c.goesOn || !c.asksForMarks() || !leavesMarks:
		case time.Since(start) > maxBatchWaits*e.opts.StoreTimeout:
			c.goesOn = c.applyRulesAgain(new(counters.Outcome), counters.ErrOverloaded)
		default: // it must see the calls before it
			e.decideAll(ctx, pending)
			pending, leavesMarks = pending[:0], false
		}
		pending, leavesMarks = append(pending, c), leavesMarks || c.set.Watches(c.Tool)
	}
	e.decideAll(ctx, pending)

	results := make([]Result, len(all))
	var crossed []Warning
	for i, c := range all {
		crossed = append(crossed, c.crossed...)
		results[i] = c.end()
	}
	e.warn(ctx, crossed, time.Now().Add(e.opts.StoreTimeout))
	return results, nil
}

// decideAll does for calls together what Check does once it has begun. None asks about an earlier one among them.
func (e *Engine) decideAll(ctx context.Context, calls []*call) {
	e.askAll(ctx, calls, func(c *call) (counters.Call, bool) {
		return c.readMarks(time.Time{}), c.goesOn && c.asksForMarks()
	}, func(c *call, answer *counters.Answer) {
		c.goesOn = c.applyRulesAgain(&answer.Outcome, answer.Err)
	})
	for _, c := range calls {
		c.goesOn = e.addMarks(c, c.goesOn)
	}
	for _, shadow := range [...]bool{false, true} {
		e.askAll(ctx, calls, func(c *call) (counters.Call, bool) {
			if set := c.toCharge(shadow); set != nil && c.goesOn {
				return e.storeCall(c, set, time.Time{}), true
			}
			return counters.Call{}, false
		}, func(c *call, answer *counters.Answer) {
			e.applyOutcome(ctx, c, c.toCharge(shadow), &answer.Outcome, answer.Err)
		})
	}
}

// askAll puts the calls that have a question to the store, in order, and hands each its answer.
func (e *Engine) askAll(ctx context.Context, calls []*call, question func(*call) (counters.Call, bool), take func(*call, *counters.Answer)) {
	var due []*call
	var storeCalls []counters.Call
	for i, c := range calls {
		if asked, ok := question(c); ok {
			due, storeCalls = append(slices.Grow(due, len(calls)-i), c), append(slices.Grow(storeCalls, len(calls)-i), asked)
		}
	}
	chargeSome := func(from, to int, deadline time.Time) (answered int) {
		for i := from; i < to; i++ {
			storeCalls[i].Deadline = deadline
		}
		answers := e.opts.Store.ChargeBatch(ctx, storeCalls[from:to])
		for i := range answers {
			take(due[from+i], &answers[i])
		}
		return len(answers)
	}

	next := 0
	for start := time.Now(); next < len(due) && time.Since(start) < e.opts.StoreTimeout; {
		next += chargeSome(next, len(due), time.Now().Add(e.opts.StoreTimeout))
	}
	// In turn, the rest could take a timeout each. Grants go apart, so that one's silent shard fails no other.
	byGrant := map[string][]int{}
	for i := next; i < len(due); i++ {
		byGrant[due[i].Grant] = append(byGrant[due[i].Grant], i)
	}
	var rest sync.WaitGroup
	deadline := time.Now().Add(e.opts.StoreTimeout)
	for _, own := range byGrant {
		for some := range slices.Chunk(own, (len(own)+maxSideBySide-1)/maxSideBySide) {
			rest.Go(func() {
				for _, i := range some {
					chargeSome(i, i+1, deadline)
				}
			})
		}
	}
	rest.Wait()
}
