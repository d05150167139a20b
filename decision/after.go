package decision

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/policy"
)

// A call that meets a rule with "after" goes through the rules twice. The first time, such a rule lets it
// pass and notes the marks that it needs. One round trip reads them, and the second time decides.

var errMarksUnknown = errors.New("the earlier calls cannot be checked right now")

// marks is what a call's rules ask about earlier calls.
type marks struct {
	asked []counters.Charge // which cost nothing
	read  bool
	used  []counters.Amount // nil if the store failed
}

func (c *call) asksForMarks() bool { return len(c.marks.asked) > 0 && !c.marks.read }

// follows reports whether a rule's "after" holds.
func (c *call) follows(p *policy.Predicate) (bool, error) {
	keys, err := p.After.Keys(c.binding, &c.Input)
	if err != nil {
		return false, err
	}
	seen := false
	for _, key := range keys {
		key.Shadow = key.Shadow || c.shadow
		switch i := slices.IndexFunc(c.marks.asked, func(asked counters.Charge) bool { return asked.Key == key }); {
		case c.marks.read && (i < 0 || c.marks.used == nil):
			return false, errMarksUnknown
		case c.marks.read:
			seen = seen || c.marks.used[i] > 0
		case i < 0:
			c.marks.asked = append(c.marks.asked, counters.Charge{Key: key, Max: counters.MaxAmount})
		}
	}
	if !c.marks.read {
		return p.After.Required, nil
	}
	if c.req.Explain {
		c.step(p.Pointer, "%v: %t", p.After, seen)
	}
	return seen, nil
}

func (c *call) readMarks(deadline time.Time) counters.Call {
	return counters.Call{Grant: c.Grant, Charges: c.marks.asked, DryRun: true, Deadline: deadline}
}

// applyRulesAgain is the second time. It reports whether the call goes on to its limits.
func (c *call) applyRulesAgain(outcome *counters.Outcome, err error) bool {
	c.marks.read, c.marks.used = true, outcome.Used
	c.result.Cause, c.result.Shadow, c.result.Steps = err, nil, nil
	c.enforced, c.shadowed, c.approver = c.enforced.emptied(), c.shadowed.emptied(), nil
	return c.applyRules()
}

// addMarks adds the charges by which later calls will know of this one, and reports whether it goes on to be charged.
// A call that only a shadow policy objects to does run, so the rules of other policies must learn of it.
func (e *Engine) addMarks(c *call, goesOn bool) bool {
	if !c.result.Allowed() || c.req.SuspensionOnly || !c.set.Watches(c.Tool) {
		return goesOn
	}
	in := c.Input
	if doc, err := args.Parse(c.req.Args); err != nil {
		in.ArgsUnknown = true
	} else {
		in.Args = doc
		defer doc.Release()
	}
	binding := cmp.Or(c.binding, new(policy.Binding))
	for a := range c.set.Watching(binding, &in) {
		charge, leaves := a.Charge(binding, &in)
		charge.Key.Shadow = charge.Key.Shadow || e.opts.Shadow
		if leaves && charge.Key.Shadow {
			c.shadowed.add(&a.Mark, charge)
		} else if leaves {
			c.enforced.add(&a.Mark, charge)
		}
		if len(c.enforced.charges) > counters.MaxCharges {
			return c.refuse(denial(ReasonRule, a.Mark.Pointer, "The tool is not allowed: more than %d limits and after rules apply to it.", counters.MaxCharges), false)
		}
		goesOn = goesOn || leaves
	}
	return goesOn
}
