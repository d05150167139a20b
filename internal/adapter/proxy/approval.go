package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
)

// waiters is the calls that wait for approval.
type waiters struct{ byGrant[*waiter] }

type waiter struct {
	*exchange
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// addWaiter returns nil if a denial is final. Otherwise, call wait.
func (ex *exchange) addWaiter(ctx context.Context, denial *mcp.Denial) *waiter {
	if denial == nil || denial.Reason != decision.ReasonApprovalPending || ex.proxy.ApprovalWait <= 0 || !ex.IsRequest() {
		return nil
	}
	all, grant := &ex.proxy.waiters, ex.caller.Grant
	all.Lock()
	defer all.Unlock()
	if len(all.lists[grant]) >= counters.MaxPendingApprovals {
		return nil
	}
	call := &waiter{exchange: ex}
	call.ctx, call.cancel = context.WithCancelCause(ctx)
	for _, old := range all.add(grant, call, counters.MaxPendingApprovals) {
		old.cancel(nil)
	}
	return call
}

func (all *waiters) remove(call *waiter) {
	all.Lock()
	defer all.Unlock()
	all.take(call.caller.Grant, func(other *waiter) bool { return other == call })
	call.cancel(nil)
}

// end ends some waits of a caller's session, so that a later approval does not run their calls.
func (all *waiters) end(caller mcp.Caller, cause error, which func(*waiter) bool) {
	all.Lock()
	defer all.Unlock()
	for _, call := range all.lists[caller.Grant] {
		if call.caller.Session == caller.Session && which(call) {
			call.cancel(cause)
		}
	}
}

func (all *waiters) endSession(caller mcp.Caller) {
	all.end(caller, nil, func(*waiter) bool { return true })
}

func (call *waiter) cancelled() bool {
	return errors.Is(context.Cause(call.ctx), upstream.ErrCancelled)
}

// wait returns nil once the call is approved and charged. It polls with dry runs, which use nothing up.
func (call *waiter) wait(denial *mcp.Denial, progress func([]byte)) *mcp.Denial {
	defer call.proxy.waiters.remove(call)
	deadline := time.Now().Add(call.proxy.ApprovalWait)
	for polls := 1; denial != nil && denial.Reason == decision.ReasonApprovalPending && time.Now().Before(deadline); polls++ {
		if token := call.ProgressToken(); token != nil {
			// Progress must rise, so ours stays far below what the server will report.
			progress(mcp.Request(0, mcp.Progress, progressParams{token, float64(polls) / 1e9, "Waiting for approval " + denial.ApprovalID}))
		}
		select {
		case <-time.After(min(pollInterval, time.Until(deadline))):
		case <-call.ctx.Done():
			return denial
		}
		dryRun := call.caller
		dryRun.DryRun = true
		now := call.proxy.Gate.Decide(call.ctx, dryRun, call.Message)
		if now != nil && now.Reason == decision.ReasonApprovalPending && now.ApprovalID == "" {
			now.Text = "The call's request for approval has lapsed or was used. Repeat the call unchanged to ask again."
			return now
		}
		if now == nil || !now.Transient && now.Details != denial.Details {
			// After an unclear failure the approval may be used, and only this request id can still pass.
			if now = call.decide(call.ctx); now == nil || !now.Transient {
				denial = now
			}
		}
	}
	return denial
}

type progressParams struct {
	Token    jsontext.Value `json:"progressToken"`
	Progress float64        `json:"progress"`
	Message  string         `json:"message"`
}
