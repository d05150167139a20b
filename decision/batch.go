package decision

import (
	"context"
	"fmt"
	"slices"
	"sync"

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
	calls, limited := make([]call, len(reqs)), make([]*call, 0, len(reqs))
	for i := range calls {
		c := &calls[i]
		c.req = reqs[i]
		if err := c.req.validate(); err != nil {
			c.result = Result{Verdict: Deny, Reason: ReasonInvalidRequest, Message: fmt.Sprintf("The call was refused: %v.", err)}
		} else if e.begin(ctx, c) {
			limited = append(limited, c)
		}
	}
	e.settleAll(ctx, limited, false)
	e.settleAll(ctx, limited, true)

	results := make([]Result, len(calls))
	for i := range calls {
		results[i] = calls[i].result
	}
	return results, nil
}

func (e *Engine) settleAll(ctx context.Context, calls []*call, shadow bool) {
	calls = slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return c.owes(shadow) == nil })
	asks := make([]counters.Call, len(calls))
	for i, c := range calls {
		asks[i] = e.storeCall(c, c.owes(shadow))
	}
	settleSome := func(from, to int) (settled int, late bool) {
		ctx, cancel := context.WithTimeoutCause(ctx, e.opts.StoreTimeout, errStoreTimeout)
		defer cancel()
		answers := e.opts.Store.ChargeBatch(ctx, asks[from:to])
		for i := range answers {
			c := calls[from+i]
			e.settle(ctx, c, c.owes(shadow), &answers[i].Outcome, answers[i].Err)
		}
		return len(answers), ctx.Err() != nil
	}

	next := 0
	for late := false; next < len(calls) && !late; {
		var settled int
		settled, late = settleSome(next, len(calls))
		next += settled
	}
	// In an outage the rest go side by side, since in turn they would take a timeout each.
	var rest sync.WaitGroup
	for i := next; i < len(calls); i++ {
		rest.Go(func() { settleSome(i, i+1) })
	}
	rest.Wait()
}
