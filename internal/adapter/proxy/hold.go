package proxy

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
)

const approvalPoll = time.Second

// holds is the calls that wait for approval, by grant.
type holds struct {
	mu      sync.Mutex
	byGrant map[string][]*hold
}

type hold struct {
	*passage
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// hold returns nil if a denial is final. Otherwise, call wait.
func (pass *passage) hold(ctx context.Context, denial *mcp.Denial) *hold {
	if denial == nil || denial.Reason != decision.ReasonApprovalPending || pass.proxy.ApprovalWait <= 0 || !pass.IsRequest() {
		return nil
	}
	all, grant := &pass.proxy.holds, pass.caller.Grant
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byGrant[grant]) >= counters.MaxPendingApprovals {
		return nil
	}
	h := &hold{passage: pass}
	if h.ctx, h.cancel = context.WithCancelCause(ctx); all.byGrant == nil {
		all.byGrant = map[string][]*hold{}
	}
	all.byGrant[grant] = append(all.byGrant[grant], h)
	return h
}

func (all *holds) remove(h *hold) {
	all.mu.Lock()
	defer all.mu.Unlock()
	grant := h.caller.Grant
	if all.byGrant[grant] = slices.DeleteFunc(all.byGrant[grant], func(other *hold) bool { return other == h }); len(all.byGrant[grant]) == 0 {
		delete(all.byGrant, grant)
	}
	h.cancel(nil)
}

// end ends some waits of a caller's session, so that a later approval does not run their calls.
func (all *holds) end(caller mcp.Caller, cause error, which func(*hold) bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, h := range all.byGrant[caller.Grant] {
		if h.caller.Session == caller.Session && which(h) {
			h.cancel(cause)
		}
	}
}

func (all *holds) cancel(notice *passage) {
	id := mcp.KeyOf(rawjson.Lookup(notice.Params, "requestId"))
	all.end(notice.caller, upstream.ErrCancelled, func(h *hold) bool { return mcp.KeyOf(h.ID) == id })
}

func (all *holds) endSession(caller mcp.Caller) {
	all.end(caller, nil, func(*hold) bool { return true })
}

func (h *hold) cancelled() bool { return errors.Is(context.Cause(h.ctx), upstream.ErrCancelled) }

// wait returns nil once the call is approved and charged. It polls with dry runs, which use nothing up.
func (h *hold) wait(denial *mcp.Denial, progress func([]byte)) *mcp.Denial {
	defer h.proxy.holds.remove(h)
	deadline := time.Now().Add(h.proxy.ApprovalWait)
	for polls := 1; denial != nil && denial.Reason == decision.ReasonApprovalPending && time.Now().Before(deadline); polls++ {
		if token := rawjson.Lookup(h.Meta, "progressToken"); token != nil {
			// Progress must rise, so ours stays far below what the server will report.
			progress(mcp.Notification(mcp.Progress, progressParams{token, float64(polls) / 1e9, "Waiting for approval " + denial.ApprovalID}))
		}
		select {
		case <-time.After(min(approvalPoll, time.Until(deadline))):
		case <-h.ctx.Done():
			return denial
		}
		peek := h.caller
		peek.DryRun = true
		now := h.proxy.Gate.Decide(h.ctx, peek, h.Message)
		if now != nil && now.Reason == decision.ReasonApprovalPending && now.ApprovalID == "" {
			now.Text = "The call's request for approval has lapsed or was used. Repeat the call unchanged to ask again."
			return now
		}
		if now == nil || !now.Transient() && now.Details != denial.Details {
			// After an unclear failure the approval may be used, and only this request id can still pass.
			if now = h.decide(h.ctx); now == nil || !now.Transient() {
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
