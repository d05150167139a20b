package condition

import (
	"bytes"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/document"
)

func init() { register(operator{name: "contains", rank: 11, phrase: "contains", read: readContains}) }

// contains looks for text in a string, or for an element in a list.
type contains struct {
	text    []byte
	element *valueSet
}

func readContains(f *document.File, value *document.Node, c *Condition) {
	c.test = contains{[]byte(value.Text), readValues(f, value)}
}

func (t contains) check(_ *Input, v args.Value) (holds bool, want string) {
	if v.Kind() == args.String {
		return bytes.Contains(v.Text(), t.text), ""
	}
	if v.Kind() != args.List {
		return false, "a string or a list"
	}
	for _, item := range v.Children() {
		if found, expected := t.element.has(item); found {
			return true, ""
		} else if expected != "" && want == "" && item.Kind() != args.Missing {
			want = "a list in which each element is " + expected
		}
	}
	return false, want
}
