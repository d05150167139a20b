package policy

import (
	"slices"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/policy/condition"
)

// attrsRead returns the attributes on which the entry's verdicts depend. It leaves out shadow rules, so that
// trying one voids no approval.
func (e *Entry) attrsRead() (paths []args.Path) {
	note := pathVisitor(func(_ document.Position, path args.Path) {
		if path.InAttrs() {
			paths = append(paths, path)
		}
	})
	for _, p := range e.predicates() {
		if !p.Shadow {
			note.predicate(p)
		}
		if !p.Shadow && p.After != nil {
			note.predicate(p.After.Mark.When)
		}
	}
	for _, l := range e.Limits {
		if !l.Shadow {
			note.limit(l)
		}
	}
	return paths
}

func (p *Policy) findAttrs() {
	p.attrs = map[string]bool{}
	for _, e := range p.Entries {
		for _, path := range e.attrsRead() {
			p.attrs[fold(path[0].Key)], p.allAttrs = true, p.allAttrs || !path[0].IsKey()
		}
	}
}

// AttrsRead returns those of a caller's attributes that the policy reads, as canonical JSON, or nothing if
// there are none. They are part of a call's identity.
func (p *Policy) AttrsRead(attrs *args.Doc) string {
	if len(p.attrs) == 0 {
		return ""
	}
	return attrs.Select(func(key []byte) bool { return p.allAttrs || p.attrs[fold(string(key))] })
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

// selects reports whether a caller meets the entry's match.
func (b *Binding) selects(attrs *args.Doc) (bool, error) {
	if b.Match == nil || attrs == nil {
		return b.Match == nil, nil
	}
	return condition.All(b.Match, &condition.Input{Attrs: attrs}, condition.Any)
}

// selectsAllOf reports whether the entry's match evidently asks no more than another's.
func (b *Binding) selectsAllOf(other *Binding) bool {
	return !slices.ContainsFunc(b.Match, func(c *condition.Condition) bool { return !other.matchSources[c.Source] })
}
