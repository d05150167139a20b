package decision

import (
	"cmp"
	"context"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/humanize"
	"github.com/tollgate/tollgate/internal/policy"
	"github.com/tollgate/tollgate/internal/policy/condition"
)

const (
	maxNote = 1024
	// maxApprovalsPage keeps a page of the largest calls below gRPC's usual 4 MiB.
	maxApprovalsPage = 50
)

// approveIf notes the first rule that sends the call to a person. It reads the later ones too, so that
// a wrong type is never skipped.
func (c *call) approveIf(p *policy.Predicate) bool {
	if c.skips(p.Shadow) {
		return true
	}
	switch unmet, err := c.firstFalse(p, condition.Any); {
	case err != nil:
		return c.refuse(unanswerable(p.Pointer, err), p.Shadow)
	case unmet != nil || c.approver != nil:
		return true
	case c.req.ArgsUnknown:
		return c.refuse(denial(ReasonInvalidArguments, p.Pointer, "The call needs approval, but the gateway does not pass on its arguments."), p.Shadow)
	}
	var text []byte
	keep := func(part []byte) {
		if len(text) <= counters.MaxApprovalArgs {
			text = append(text, part...)
		}
	}
	keep(c.Args.Root().StreamCanonical(nil, keep))
	attrs := c.binding.Policy.AttrsRead(c.Attrs)
	if len(text)+len(attrs) > counters.MaxApprovalArgs {
		return c.refuse(denial(ReasonInvalidArguments, p.Pointer, "The call needs approval, but its arguments are too large to show the approver. Send at most %d KiB.",
			max(counters.MaxApprovalArgs-len(attrs), 0)>>10), p.Shadow)
	}
	if p.Shadow {
		return c.refuse(awaiting(p), true)
	}
	c.approver = p
	if !c.shadow {
		c.enforced.approval = &counters.ApprovalRequest{
			Grant: c.Grant, Server: c.Server, Policy: c.binding.Policy.ID, Tool: c.Tool, Args: string(text), Attrs: attrs,
			Rule: string(p.Pointer), Timeout: p.Timeout,
		}
	}
	return true
}

// awaiting keeps its advice after the policy's own message, which cannot know to give it.
func awaiting(p *policy.Predicate) Finding {
	f := Finding{ApprovalRequired, ReasonApprovalPending, "The call awaits a person's approval. Wait, then repeat it unchanged.", string(p.Pointer)}
	if p.Message != "" {
		f.Message = p.Message + " " + f.Message
	}
	return f
}

func (c *call) held(outcome *counters.Outcome) {
	a, rule := outcome.Approval, c.approver.Pointer
	switch {
	case outcome.Status == counters.TooManyHeld:
		c.refuse(denial(ReasonTooManyApprovals, rule, "%s of yours await approval already. Wait for those before you ask for more.",
			humanize.Count(counters.MaxPendingApprovals, "call")), false)
		return
	case a.State == counters.Rejected && a.Note != "":
		c.refuse(denial(ReasonApprovalRejected, rule, "A person rejected this call. Do not repeat it. Their note: %s", a.Note), false)
	case a.State == counters.Rejected:
		c.refuse(denial(ReasonApprovalRejected, rule, "A person rejected this call. Do not repeat it."), false)
	default:
		c.refuse(awaiting(c.approver), false)
	}
	c.result.ApprovalID = a.ID
	if outcome.Opened && c.opts.OnApprovalRequest != nil {
		c.opts.OnApprovalRequest(*a)
	}
}

// ListApprovals returns the calls that await a decision, at most 50 to a page.
func (e *Engine) ListApprovals(ctx context.Context, query counters.ApprovalQuery) (counters.ApprovalPage, error) {
	if query.Size < 0 {
		return counters.ApprovalPage{}, errNegativePage
	}
	query.Size = min(cmp.Or(query.Size, maxApprovalsPage), maxApprovalsPage)
	return e.opts.Store.Approvals(ctx, query)
}

// ResolveApproval approves or rejects a call. The first decision wins: a later one gets
// counters.ErrResolved, with the approval as it stands.
func (e *Engine) ResolveApproval(ctx context.Context, resolution counters.Resolution) (counters.Approval, error) {
	if err := cmp.Or(required("approval_id", resolution.ID), atMost(maxNote, "note", resolution.Note)); err != nil {
		return counters.Approval{}, err
	}
	return e.opts.Store.Resolve(ctx, resolution)
}
