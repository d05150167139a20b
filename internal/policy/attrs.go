package policy

import (
	"slices"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/policy/condition"
)

// attrsRead is the attributes on which a policy's verdicts depend.
type attrsRead struct {
	names map[string]bool // folded, since a key in another case changes a verdict too
	all   bool
}

func (a *attrsRead) add(names []string, all bool) {
	if a.names == nil {
		a.names = map[string]bool{}
	}
	for _, name := range names {
		a.names[fold(name)] = true
	}
	a.all = a.all || all
}

func (a *attrsRead) addPredicate(p *Predicate) {
	if p == nil || p.Shadow {
		return
	}
	for _, c := range p.Conditions {
		a.add(c.Attrs())
	}
	a.addPredicate(p.When)
	if p.After != nil {
		a.addLimit(&p.After.Mark)
	}
}

func (a *attrsRead) addLimit(l *Limit) {
	if l.Shadow {
		return
	}
	a.addPredicate(l.When)
	for _, d := range l.By {
		a.add(d.Path.Attrs(), false)
	}
}

func (a *attrsRead) addEntry(e *Entry) {
	for _, rule := range slices.Concat(e.Allow, e.Require, e.DenyIf, e.ApproveIf) {
		a.addPredicate(rule)
	}
	for _, l := range e.Limits {
		a.addLimit(l)
	}
}

// findAttrs leaves out shadow rules, so that trying one voids no approval.
func (p *Policy) findAttrs() {
	for _, e := range p.Entries {
		p.attrs.addEntry(e)
	}
}

// AttrsRead returns those of a caller's attributes that the policy reads, as canonical JSON, or nothing if
// there are none. They are part of a call's identity.
func (p *Policy) AttrsRead(attrs *args.Doc) string {
	if len(p.attrs.names) == 0 && !p.attrs.all {
		return ""
	}
	return attrs.Select(func(key []byte) bool { return p.attrs.all || p.attrs.names[fold(string(key))] })
}

// ReadAttrs reads a map of attributes as JSON. It returns nil if there is none, and after a mistake.
func ReadAttrs(f *document.File, n *document.Node) []byte {
	if f.Fields(n) == nil && (n == nil || n.Kind != document.Map) {
		return nil
	}
	text := f.JSON(n)
	doc, err := args.Parse(text)
	if err != nil || len(text) > args.MaxAttrsSize {
		f.Errorf(n.Position, "attrs are at most %d KiB as JSON, and %d levels deep", args.MaxAttrsSize>>10, args.MaxDepth)
		return nil
	}
	doc.Release()
	return text
}

// selects reports whether a caller meets the entry's match. It reads every key, so that a wrong type is never skipped.
func (b *Binding) selects(attrs *args.Doc) (bool, error) {
	if b.Match == nil || attrs == nil {
		return b.Match == nil, nil
	}
	in, all := condition.Input{Attrs: attrs}, true
	for _, c := range b.Match {
		holds, err := c.Holds(&in, condition.Any)
		if err != nil {
			return false, err
		}
		all = all && holds
	}
	return all, nil
}

// selectsAllOf reports whether the entry's match evidently asks no more than another's.
func (b *Binding) selectsAllOf(other *Binding) bool {
	return !slices.ContainsFunc(b.Match, func(c *condition.Condition) bool { return !other.matchSources[c.Source] })
}
