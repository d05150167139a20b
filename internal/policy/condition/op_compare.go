package condition

import (
	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/decimal"
	"github.com/tollgate/tollgate/internal/format/document"
)

// The operators that can cap a state counter.
const (
	Lt  Op = "lt"
	Lte Op = "lte"
)

func init() {
	register(operator{name: Lt, rank: 3, symbols: []string{"<"}, phrase: "is less than", read: comparison{side: -1}.read})
	register(operator{name: Lte, rank: 4, symbols: []string{"<="}, phrase: "is at most", read: comparison{side: -1, orEqual: true}.read})
	register(operator{name: "gt", rank: 5, symbols: []string{">"}, phrase: "is more than", read: comparison{side: 1}.read})
	register(operator{name: "gte", rank: 6, symbols: []string{">="}, phrase: "is at least", read: comparison{side: 1, orEqual: true}.read})
}

// comparison holds for the numbers on one side of a bound.
type comparison struct {
	bound   decimal.Number
	side    int // as Cmp gives it
	orEqual bool
}

func (t comparison) read(f *document.File, value *document.Node, c *Condition) {
	t.bound, _ = f.Number(value)
	c.test = t
}

func (t comparison) admits(n decimal.Number) bool {
	order := n.Cmp(t.bound)
	return order == t.side || order == 0 && t.orEqual
}

func (t comparison) check(_ *Input, v args.Value) (bool, string) {
	n, err := v.Number()
	if err != nil {
		return false, wantNumber
	}
	return t.admits(n), ""
}

func (t comparison) excludes(other test) bool {
	u, ok := other.(comparison)
	return ok && u.side != t.side && !t.admits(u.bound)
}
