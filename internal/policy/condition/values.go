package condition

import (
	"errors"
	"strings"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/decimal"
)

// valueSet is the scalars that an argument is compared with. A string and a number or boolean are
// comparable only where the string spells one; two strings are always compared as text.
type valueSet struct {
	strings map[string]bool
	// numbers and bools hold canonical text. It maps to false for one that only a string spells.
	numbers, bools     map[string]bool
	hasNumber, hasBool bool // written as such
}

func newValueSet() *valueSet {
	return &valueSet{strings: map[string]bool{}, numbers: map[string]bool{}, bools: map[string]bool{}}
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

func (s *valueSet) addNumber(n decimal.Number) { s.numbers[n.String()], s.hasNumber = true, true }
func (s *valueSet) addBool(text string)        { s.bools[text], s.hasBool = true, true }

func (s *valueSet) empty() bool { return len(s.strings)+len(s.numbers)+len(s.bools) == 0 }

func isBool(text string) bool { return text == "true" || text == "false" }

// has is a test. A value that is comparable with no member is unanswerable.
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
