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

// CheckBatch decides calls in order, each as Check would, in far fewer round trips. A malformed request
// is denied without harm to the others; the only error is for too many.
func (e *Engine) CheckBatch(ctx context.Context, reqs []Request) ([]Result, error) {
	if len(reqs) > MaxBatch {
		return nil, fmt.Errorf("%w: a batch has more than the limit of %d checks", ErrInvalidRequest, MaxBatch)
	}
	turns := e.takeTurns(ctx, reqs...)
	defer turns.release()
	all, limited := make([]*call, len(reqs)), make([]*call, 0, len(reqs))
	for i := range reqs {
		c := newCall(&reqs[i])
		if err := c.read(); err != nil {
			c.result = Result{Verdict: Deny, Reason: ReasonInvalidRequest, Message: fmt.Sprintf("The call was refused: %v.", err)}
		} else if e.begin(ctx, c, turns) {
			limited = append(limited, c)
		}
		all[i] = c
	}
	e.chargeAll(ctx, limited, false)
	e.chargeAll(ctx, limited, true)

	results := make([]Result, len(all))
	var crossed []Warning
	for i, c := range all {
		crossed = append(crossed, c.crossed...)
		results[i] = c.end()
	}
	e.warn(ctx, crossed, time.Now().Add(e.opts.StoreTimeout))
	return results, nil
}

func (e *Engine) chargeAll(ctx context.Context, limited []*call, shadow bool) {
	due := slices.DeleteFunc(slices.Clone(limited), func(c *call) bool { return c.toCharge(shadow) == nil })
	storeCalls := make([]counters.Call, len(due))
	chargeSome := func(from, to int, deadline time.Time) (answered int) {
		for i := from; i < to; i++ {
			storeCalls[i].Deadline = deadline
		}
		answers := e.opts.Store.ChargeBatch(ctx, storeCalls[from:to])
		for i := range answers {
			c := due[from+i]
			e.applyOutcome(ctx, c, c.toCharge(shadow), &answers[i].Outcome, answers[i].Err)
		}
		return len(answers)
	}
	for i, c := range due {
		storeCalls[i] = e.storeCall(c, c.toCharge(shadow), time.Time{})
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
