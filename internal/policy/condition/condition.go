// Package condition reads and evaluates a policy's tests on arguments. A condition is true, false or
// unanswerable, and an unanswerable one denies.
package condition

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/decimal"
	"github.com/tollgate/tollgate/internal/format/document"
)

// Op is an operator.
type Op string

// The operators.
const (
	Eq       Op = "eq"
	Neq      Op = "neq"
	Lt       Op = "lt"
	Lte      Op = "lte"
	Gt       Op = "gt"
	Gte      Op = "gte"
	In       Op = "in"
	NotIn    Op = "not_in"
	Exists   Op = "exists"
	Regex    Op = "regex"
	Contains Op = "contains"
	Under    Op = "under"
	HostIn   Op = "host_in"
)

// Quantifier says how many of the elements of a [*] must pass.
type Quantifier bool

// Every holds for an empty list, and Any does not.
const (
	Every Quantifier = true
	Any   Quantifier = false
)

// Condition is a compiled test on one path.
type Condition struct {
	document.Position
	Path args.Path
	Op   Op
	// Operand is the value as JSON, clipped for messages.
	Operand string

	ifMissing bool
	test      test
	values    *valueSet      // of eq, neq, in and not_in
	bound     decimal.Number // of lt, lte, gt and gte
	pattern   *regexp.Regexp
}

// test decides on a value that is present. If it cannot, it says what the value must be.
type test func(args.Value) (holds bool, want string)

// Holds evaluates the condition. It looks at every element of a [*], so that the answer does not
// depend on their order. The error is an *args.Unanswerable.
func (c *Condition) Holds(doc *args.Doc, q Quantifier) (bool, error) {
	result := q == Every
	err := c.Path.Visit(doc, func(v args.Value) error {
		holds, want := c.ifMissing, ""
		if v.Kind() != args.Missing {
			holds, want = c.test(v)
		}
		if want != "" {
			return &args.Unanswerable{Path: c.Path, Want: want}
		}
		if holds != (q == Every) {
			result = holds
		}
		return nil
	})
	return result && err == nil, err
}

// HoldsIfMissing reports whether leaving the argument out makes the condition true.
func (c *Condition) HoldsIfMissing() bool { return c.ifMissing }

var phrases = map[Op]string{
	Eq: "is", Neq: "is not", Lt: "is less than", Lte: "is at most", Gt: "is more than", Gte: "is at least",
	In: "is one of", NotIn: "is not one of", Regex: "matches", Contains: "contains", Under: "is under", HostIn: "has a host in",
}

// String words the condition for people and models.
func (c *Condition) String() string {
	switch {
	case c.Op != Exists:
		return fmt.Sprintf("%v %s %s", c.Path, phrases[c.Op], c.Operand)
	case c.ifMissing:
		return fmt.Sprintf("%v is absent", c.Path)
	default:
		return fmt.Sprintf("%v is present", c.Path)
	}
}

const (
	wantNumber = "a plain number of ordinary size, such as 2000 or 0.5"
	wantString = "a string"
)

func compare(op Op, bound decimal.Number) test {
	return func(v args.Value) (bool, string) {
		n, err := v.Number()
		if err != nil {
			return false, wantNumber
		}
		return op.orders(n.Cmp(bound)), ""
	}
}

// orders reports whether the result of a comparison satisfies lt, lte, gt or gte.
func (op Op) orders(order int) bool {
	return order < 0 && (op == Lt || op == Lte) || order == 0 && (op == Lte || op == Gte) || order > 0 && (op == Gt || op == Gte)
}

func not(t test) test {
	return func(v args.Value) (bool, string) {
		holds, want := t(v)
		return !holds, want
	}
}

func onString(t func([]byte) (bool, string)) test {
	return func(v args.Value) (bool, string) {
		if v.Kind() != args.String {
			return false, wantString
		}
		return t(v.Text())
	}
}

func contains(text []byte, element *valueSet) test {
	return func(v args.Value) (holds bool, want string) {
		if v.Kind() == args.String {
			return bytes.Contains(v.Text(), text), ""
		}
		if v.Kind() != args.List {
			return false, "a string or a list"
		}
		for item := range v.Elements() {
			if item.Kind() == args.Missing {
				continue
			}
			if found, doubt := element.has(item); found {
				return true, ""
			} else if doubt != "" && want == "" {
				want = "a list in which each element is " + doubt
			}
		}
		return false, want
	}
}
