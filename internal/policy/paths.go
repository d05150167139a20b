package policy

import (
	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/document"
)

// pathVisitor is shown each path that a rule reads in a call. The path may be nil.
type pathVisitor func(document.Position, args.Path)

func (visit pathVisitor) predicate(p *Predicate) {
	if p == nil {
		return
	}
	for _, c := range p.Conditions {
		for _, path := range c.Paths() {
			visit(c.Position, path)
		}
	}
	visit.predicate(p.When)
	if p.After != nil {
		visit.by(&p.After.Mark)
	}
}

func (visit pathVisitor) limit(l *Limit) {
	visit(l.Position, l.CostFrom)
	visit.predicate(l.When)
	visit.by(l)
}

func (visit pathVisitor) by(l *Limit) {
	for _, d := range l.By {
		visit(l.Position, d.Path)
	}
}
