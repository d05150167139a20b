package condition

import (
	"errors"
	"strings"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/decimal"
	"github.com/tollgate/tollgate/internal/format/document"
)

func init() {
	register(operator{name: "eq", rank: 1, symbols: []string{"=", "=="}, phrase: "is", read: readEqual("eq", true)})
	register(operator{name: "neq", rank: 2, symbols: []string{"!="}, phrase: "is not", read: readEqual("neq", false)})
	register(operator{name: "in", rank: 7, phrase: "is one of", read: readIn(true)})
	register(operator{name: "not_in", rank: 8, phrase: "is not one of", read: readIn(false)})
}

// membership holds for the values inside a set, or else for those outside it.
type membership struct {
	*valueSet
	inside bool
}

func readEqual(name Op, inside bool) reader {
	return func(f *document.File, value *document.Node, c *Condition) {
		if value.Kind == document.List {
			f.Errorf(value.Position, "%s takes one value; for a list, use in or not_in", name)
			return
		}
		set := readValues(f, value)
		c.test, c.AsksPresence = membership{set, inside}, inside && set.bools["true"]
	}
}

func readIn(inside bool) reader {
	return func(f *document.File, list *document.Node, c *Condition) {
		c.test = membership{readValues(f, f.Items(list)...), inside}
	}
}

func (t membership) check(_ *Input, v args.Value) (bool, string) {
	found, want := t.has(v)
	return found == t.inside, want
}

// excludes reports whether the other test refuses every spelling of every member.
func (t membership) excludes(other test) bool {
	u, ok := other.(membership)
	if !ok || !t.inside {
		return false
	}
	for _, pair := range [][2]map[string]bool{{t.strings, u.strings}, {t.numbers, u.numbers}, {t.bools, u.bools}} {
		for member := range pair[0] {
			if _, shared := pair[1][member]; shared == u.inside {
				return false
			}
		}
	}
	return true
}

// valueSet is the scalars that an argument is compared with. A string and a number or boolean are
// comparable only where the string spells one; two strings are always compared as text.
type valueSet struct {
	strings map[string]bool
	// numbers and bools hold canonical text. It maps to false for one that only a string spells.
	numbers, bools     map[string]bool
	hasNumber, hasBool bool // written as such
}

func readValues(f *document.File, members ...*document.Node) *valueSet {
	s := &valueSet{strings: map[string]bool{}, numbers: map[string]bool{}, bools: map[string]bool{}}
	for _, n := range members {
		switch n.Kind {
		case document.String:
			s.addString(n.Text)
		case document.Bool:
			s.bools[strings.ToLower(n.Text)], s.hasBool = true, true
		case document.Number:
			number, _ := f.Number(n)
			s.numbers[number.String()], s.hasNumber = true, true
		default:
			f.Errorf(n.Position, "expected text, a number, true or false, found %s", n.Kind)
		}
	}
	return s
}

func (s *valueSet) addString(text string) {
	s.strings[text] = true
	if n, err := decimal.Parse(text); err == nil && !s.numbers[n.String()] {
		s.numbers[n.String()] = false
	}
	if isBool(text) && !s.bools[text] {
		s.bools[text] = false
	}
}

func (s *valueSet) empty() bool { return len(s.strings)+len(s.numbers)+len(s.bools) == 0 }

func isBool(text string) bool { return text == "true" || text == "false" }

// has says what a value must be if it is comparable with no member.
func (s *valueSet) has(v args.Value) (found bool, want string) {
	answerable := false
	switch v.Kind() {
	case args.String:
		found, answerable = s.hasString(v)
	case args.Number:
		if n, err := v.Number(); err == nil {
			_, found = s.numbers[n.String()]
			answerable = len(s.numbers) > 0
		}
	case args.Bool:
		_, found = s.bools[string(v.Text())]
		answerable = len(s.bools) > 0
	default:
		return false, s.want()
	}
	if !answerable && !s.empty() {
		return false, s.want()
	}
	return found, ""
}

func (s *valueSet) hasString(v args.Value) (found, answerable bool) {
	text := v.Text()
	if s.strings[string(text)] {
		return true, true
	}
	if s.hasBool && isBool(string(text)) {
		return s.bools[string(text)], true
	}
	if s.hasNumber {
		if n, err := v.Number(); !errors.Is(err, decimal.ErrSyntax) {
			return err == nil && s.numbers[n.String()], err == nil
		}
	}
	return false, len(s.strings) > 0
}

func (s *valueSet) want() string {
	var kinds []string
	if len(s.strings) > 0 || s.empty() {
		kinds = append(kinds, wantString)
	}
	if s.hasBool {
		kinds = append(kinds, "true or false")
	}
	if s.hasNumber {
		kinds = append(kinds, wantNumber)
	}
	return strings.Join(kinds, " or ")
}
