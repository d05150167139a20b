package policy

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/format/humanize"
	"github.com/tollgate/tollgate/internal/policy/condition"
)

// After holds if a certain kind of call was allowed a short while ago. Such a call leaves a mark, which is a
// charge on a counter that never fills, and the rule asks whether that counter is in use.
type After struct {
	// Mark counts the earlier calls. Its By is "same", and its When is their conditions.
	Mark          Limit
	Tools, Server Pattern
	// Required is whether the earlier call lets the later one in, so that doubt about it must not count.
	Required bool
}

// doubtful stands for the values of "same" in a call where they could not be read. No real ones are without a name.
const doubtful = "=*"

const markNames Pointer = "/after"

// IsMark reports whether a counter of this name holds marks, and so has no maximum.
func IsMark(counter string) bool { return strings.HasPrefix(counter, string(markNames)+"/") }

func (a *After) String() string {
	text := a.Tools.String() + " was called"
	if !a.Server.MatchesAll() {
		text += " on " + a.Server.String()
	}
	if a.Mark.When != nil {
		text += " where " + a.Mark.When.String() + ","
	}
	if a.Mark.By != nil {
		text += " with the same " + a.Mark.byNames()
	}
	return text + " in the last " + humanize.Window(a.Mark.Counter.Window)
}

// Keys returns the counters of which one must be in use, for the rule to hold for a call.
func (a *After) Keys(b *Binding, in *condition.Input) ([]counters.Key, error) {
	charge, err := a.Mark.Charge(b, in)
	if a.Required || a.Mark.By == nil {
		return []counters.Key{charge.Key}, err
	}
	anyValues := charge.Key
	anyValues.By = doubtful
	return []counters.Key{charge.Key, anyValues}, err
}

// Charge returns the mark that a call of a matching tool leaves, if it leaves one.
func (a *After) Charge(b *Binding, in *condition.Input) (_ counters.Charge, leaves bool) {
	if a.Mark.When != nil {
		holds, doubt := condition.All(a.Mark.When.Conditions, in, condition.Quantifier(a.Required))
		if !holds && (doubt == nil || a.Required) {
			return counters.Charge{}, false
		}
	}
	charge, doubt := a.Mark.Charge(b, in)
	if doubt != nil {
		charge.Key.By = doubtful
	}
	return charge, doubt == nil || !a.Required
}

// name is the same for rules that ask the same, wherever they stand.
func (a *After) name() string {
	asked := []string{a.Tools.String(), a.Server.String(), fmt.Sprint(a.Required)}
	if a.Mark.When != nil {
		asked = append(asked, a.Mark.When.sources()...)
	}
	return string(markNames.To(a.Tools.String()).To(fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(asked, "\x00"))))))
}

// watch is the rules that share a mark, and who has them.
type watch struct {
	*After
	policies map[*Policy]bool
	tenants  map[string]bool
}

// watchAll joins the rules of all policies, since the earlier call may be under another than the later one.
func (s *Set) watchAll(fileOf func(*Policy) *document.File) {
	known, byPolicy := map[counters.Key]*watch{}, map[*Policy][]*watch{}
	for _, p := range s.Policies {
		for _, a := range p.afters {
			w := known[a.Mark.Counter]
			if w == nil {
				w = &watch{a, map[*Policy]bool{}, map[string]bool{}}
				known[a.Mark.Counter] = w
				s.watches.add(a.Tools.loosened(), w)
				s.checkWatch(fileOf(p), a)
			}
			if !w.policies[p] {
				w.policies[p], byPolicy[p] = true, append(byPolicy[p], w)
			}
		}
	}
	for _, b := range s.Bindings {
		for _, w := range byPolicy[b.Policy] {
			w.tenants[b.Tenant] = true
		}
	}
	if len(known) > 0 {
		s.lintEarlierCalls(fileOf)
	}
}

// maxWatches leaves half of a call's charges to its limits.
const maxWatches = counters.MaxCharges / 2

func (s *Set) checkWatch(f *document.File, a *After) {
	if len(s.watches.matchingLoosely(a.Tools.example())) > maxWatches || s.watches.overfull {
		f.Errorf(a.Mark.Position, "more than the limit of %d different after rules ask about this tool", maxWatches)
	}
	if slices.ContainsFunc(s.Policies, func(p *Policy) bool { return p.canAllow(a) }) {
		return
	}
	var listed []string
	for _, p := range s.Policies {
		listed = slices.AppendSeq(listed, maps.Keys(p.named))
	}
	slices.Sort(listed)
	hint := "list it, or correct its name"
	if nearest, ok := document.Nearest(a.Tools.String(), listed); ok && nearest != a.Tools.String() {
		hint = "did you mean " + document.Quote(nearest) + "?"
	}
	f.Errorf(a.Mark.Position, "no policy can allow a call to %s, so this can never hold; %s", document.Quote(a.Tools.String()), hint)
}

// canAllow may wrongly say yes, but never no.
func (p *Policy) canAllow(a *After) bool {
	if p.Shadow || p.Tool(a.Tools.example()).callable() {
		return true
	}
	loose := a.Tools.loosened()
	return slices.ContainsFunc(p.Entries, func(e *Entry) bool {
		return e.Lists && (a.Tools.overlaps(e.Tools) || !a.Required && loose.overlaps(e.Tools.loosened())) && p.typical(e).callable()
	})
}

func (t *Tool) callable() bool {
	return t.Hidden == nil && t.Unlisted == "" && !slices.ContainsFunc(t.Entries, func(e *Entry) bool {
		return slices.ContainsFunc(e.DenyIf, func(p *Predicate) bool { return p.holdsAlways() && !p.Shadow })
	})
}

// Watches reports whether any rule may ask about calls to a tool.
func (s *Set) Watches(tool string) bool {
	return len(s.watches.values) > 0 && len(s.watches.matchingLoosely(tool)) > 0
}

// Watching yields the rules that may ask about a call.
func (s *Set) Watching(b *Binding, in *condition.Input) iter.Seq[*After] {
	return func(yield func(*After) bool) {
		for _, w := range s.watches.matchingLoosely(in.Tool) {
			if (!w.Required || w.Tools.Matches(in.Tool)) && w.Server.Matches(in.Server) && s.concerns(w, b, in.Grant) && !yield(w.After) {
				return
			}
		}
	}
}

// concerns reports whether anyone who shares a call's mark has the rule.
func (s *Set) concerns(w *watch, b *Binding, grant string) bool {
	switch scope := w.Mark.Counter.Scope; {
	case scope == counters.ScopeGlobal || scope == counters.ScopeServer:
		return true
	case scope == counters.ScopePolicy:
		return b.Policy != nil && b.Policy.ID == w.Mark.Counter.Policy
	case scope == counters.ScopeTenant && b.Tenant != "":
		return w.tenants[b.Tenant]
	}
	for other := range s.BindingsOf(grant) {
		if w.policies[other.Policy] {
			return true
		}
	}
	return false
}
