package decision

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/policy"
)

// A call that meets a rule with "after" goes through the rules twice. The first time, such a rule lets it
// pass and notes the marks that it needs. One round trip reads them, and the second time decides.

var errMarksUnknown = errors.New("the earlier calls cannot be checked right now")

// marks is what a call's rules ask about earlier calls.
type marks struct {
	asked     []counters.Charge // which cost nothing
	due, read bool
	used      []counters.Amount // nil if the store failed
}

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
		c.marks.due = true
		return p.After.Required, nil
	}
	if c.req.Explain {
		c.step(p.Pointer, "%v: %t", p.After, seen)
	}
	return seen, nil
}

// applyRulesAgain is the second time.
func (c *call) applyRulesAgain(used []counters.Amount, err error) {
	c.marks = marks{asked: c.marks.asked, read: true, used: used}
	c.result.Cause, c.result.Shadow, c.result.Steps = err, nil, nil
	c.approver = nil
	c.enforced.empty()
	c.shadowed.empty()
	c.goesOn = c.applyRules()
	c.endRules()
}

// addMarks adds the charges by which later calls will know of this one. A call that only a shadow policy
// objects to does run, so the rules of other policies must learn of it.
func (c *call) addMarks() {
	if c.Args == nil { // such a call may have stopped before they were parsed
		c.Args, _ = args.Parse(c.req.Args)
		c.ArgsUnknown = c.ArgsUnknown || c.Args == nil
	}
	binding := cmp.Or(c.binding, new(policy.Binding))
	for a := range c.set.Watching(binding, &c.Input) {
		if charge, leaves := a.Charge(binding, &c.Input); leaves {
			charge.Key.Shadow = charge.Key.Shadow || c.opts.Shadow
			c.add(&a.Mark, &charge)
			c.goesOn = true
		}
		if len(c.enforced.charges) > counters.MaxCharges {
			c.goesOn = c.refuse(denial(ReasonRule, a.Mark.Pointer, "The tool is not allowed: more than %d limits and after rules apply to it.", counters.MaxCharges), false)
			return
		}
	}
}
