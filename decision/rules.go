package decision

import (
	"fmt"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/args"
	"github.com/tollgate/tollgate/internal/policy"
)

// call is a request on its way through a policy.
type call struct {
	Request
	policy *policy.Policy
	limits []*policy.Limit
}

// applyRules does everything that needs no store. The first denial wins.
func (c *call) applyRules() Result {
	tool := c.policy.Tool(c.Tool)
	switch {
	case tool.Hidden != nil:
		return deny(ReasonHidden, tool.Hidden.Pointer, fmt.Sprintf("The tool %q is not available. Do not call it again.", c.Tool))
	case tool.Resembles != "":
		return deny(ReasonNotListed, tool.Unlisted, fmt.Sprintf("The tool %q is not allowed. Did you mean %q?", c.Tool, tool.Resembles))
	case tool.Unlisted != "":
		return deny(ReasonNotListed, tool.Unlisted, fmt.Sprintf("The tool %q is not allowed. Do not call it again.", c.Tool))
	}
	doc, err := args.Parse(c.Args)
	if err != nil {
		return deny(ReasonInvalidArguments, "", fmt.Sprintf("The call was refused because %v.", err))
	}
	doc.Release()
	if c.limits = tool.Limits(); len(c.limits) > counters.MaxCharges {
		return deny(ReasonNotListed, c.limits[counters.MaxCharges].Pointer, "The tool is not allowed: more than 32 limits apply to it.")
	}
	return Result{Verdict: Allow}
}

func deny(reason Reason, rule policy.Pointer, message string) Result {
	return Result{Verdict: Deny, Reason: reason, Rule: string(rule), Message: message}
}
