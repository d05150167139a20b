package condition

import (
	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/document"
)

func init() { register(operator{name: "exists", rank: 9, optional: true, read: readExists}) }

type exists bool

func readExists(f *document.File, value *document.Node, c *Condition) {
	c.test, c.wording, c.AsksPresence = exists(true), "is present", true
	if value != nil && !f.Bool(value) {
		c.test, c.wording, c.IfMissing = exists(false), "is absent", true
	}
}

func (t exists) check(*Input, args.Value) (bool, string) { return bool(t), "" }
