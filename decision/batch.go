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

// CheckBatch decides calls in order, each as Check would, in far fewer round trips. A malformed request
// is denied without harm to the others; the only error is for too many.
func (e *Engine) CheckBatch(ctx context.Context, reqs []Request) ([]Result, error) {
	if len(reqs) > MaxBatch {
		return nil, fmt.Errorf("%w: a batch has more than the limit of %d checks", ErrInvalidRequest, MaxBatch)
	}
	all, limited := make([]*call, len(reqs)), make([]*call, 0, len(reqs))
	for i := range reqs {
		c := newCall(&reqs[i])
		if err := c.req.validate(); err != nil {
			c.result = Result{Verdict: Deny, Reason: ReasonInvalidRequest, Message: fmt.Sprintf("The call was refused: %v.", err)}
		} else if e.begin(ctx, c) {
			limited = append(limited, c)
		}
		all[i] = c
	}
	e.settleAll(ctx, limited, false)
	e.settleAll(ctx, limited, true)

	results := make([]Result, len(all))
	for i, c := range all {
		results[i] = c.end()
	}
	return results, nil
}

func (e *Engine) settleAll(ctx context.Context, limited []*call, shadow bool) {
	owing := slices.DeleteFunc(slices.Clone(limited), func(c *call) bool { return c.owes(shadow) == nil })
	asks := make([]counters.Call, len(owing))
	settleSome := func(from, to int) (settled int) {
		deadline := time.Now().Add(e.opts.StoreTimeout)
		for i := from; i < to; i++ {
			asks[i].Deadline = deadline
		}
		answers := e.opts.Store.ChargeBatch(ctx, asks[from:to])
		for i := range answers {
			c := owing[from+i]
			e.settle(ctx, c, c.owes(shadow), &answers[i].Outcome, answers[i].Err)
		}
		return len(answers)
	}
	for i, c := range owing {
		asks[i] = e.storeCall(c, c.owes(shadow), time.Time{})
	}

	next := 0
	for start := time.Now(); next < len(owing) && time.Since(start) < e.opts.StoreTimeout; {
		next += settleSome(next, len(owing))
	}
	// In turn, the rest could take a timeout each.
	var rest sync.WaitGroup
	for i := next; i < len(owing); i++ {
		rest.Go(func() { settleSome(i, i+1) })
	}
	rest.Wait()
}
