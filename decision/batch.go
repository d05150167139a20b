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
	all, decided := make([]*call, len(reqs)), 0
	start, leavesMarks := time.Now(), false
	for i := range reqs {
		c, err := e.newCall(&reqs[i])
		all[i] = c
		if err != nil {
			c.result = Result{Verdict: Deny, Reason: ReasonInvalidRequest, Message: fmt.Sprintf("The call was refused: %v.", err)}
			continue
		}
		c.begin(ctx, e.Policies(), turns)
		switch {
		case !c.needs(readMarks) || !leavesMarks:
		case time.Since(start) > maxBatchWaits*e.opts.StoreTimeout:
			c.applyRulesAgain(nil, counters.ErrOverloaded)
		default: // it must see the calls before it
			e.decideAll(ctx, all[decided:i])
			decided, leavesMarks = i, false
		}
		leavesMarks = leavesMarks || c.set.Watches(c.Tool)
	}
	e.decideAll(ctx, all[decided:])

	results := make([]Result, len(all))
	var crossed []Warning
	for i, c := range all {
		crossed = append(crossed, c.crossed...)
		results[i] = c.end()
	}
	e.warn(ctx, crossed, e.deadline())
	return results, nil
}

// decideAll does for calls together what Check does once it has begun. None asks about an earlier one among them.
func (e *Engine) decideAll(ctx context.Context, calls []*call) {
	for _, s := range [...]stage{readMarks, chargeEnforced, chargeShadowed} {
		e.askAll(ctx, calls, s)
	}
}

// askAll takes the calls that need a stage through it, in order.
func (e *Engine) askAll(ctx context.Context, calls []*call, s stage) {
	var due []*call
	for i, c := range calls {
		if c.needs(s) {
			due = append(slices.Grow(due, len(calls)-i), c)
		}
	}
	questions := make([]counters.Call, len(due))
	for i, c := range due {
		questions[i] = c.question(s, time.Time{})
	}
	chargeSome := func(from, to int, deadline time.Time) (answered int) {
		for i := from; i < to; i++ {
			questions[i].Deadline = deadline
		}
		answers := e.opts.Store.ChargeBatch(ctx, questions[from:to])
		for i := range answers {
			due[from+i].take(ctx, s, &answers[i].Outcome, answers[i].Err)
		}
		return len(answers)
	}

	next := 0
	for start := time.Now(); next < len(due) && time.Since(start) < e.opts.StoreTimeout; {
		next += chargeSome(next, len(due), e.deadline())
	}
	// In turn, the rest could take a timeout each. Grants go apart, so that one's silent shard fails no other.
	byGrant := map[string][]int{}
	for i := next; i < len(due); i++ {
		byGrant[due[i].Grant] = append(byGrant[due[i].Grant], i)
	}
	var rest sync.WaitGroup
	deadline := e.deadline()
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
