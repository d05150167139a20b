package condition

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/format/safetext"
)

var symbols = map[string]Op{"=": Eq, "==": Eq, "!=": Neq, "<": Lt, "<=": Lte, ">": Gt, ">=": Gte}

// ReadOp reads an operator.
func ReadOp(f *document.File, n *document.Node) Op {
	if n != nil && symbols[n.Text] != "" {
		f.Errorf(n.Position, "unknown operator %q; did you mean %q?", n.Text, symbols[n.Text])
		return ""
	}
	return document.Choice(f, n, "operator", Eq, Neq, Lt, Lte, Gt, Gte, In, NotIn, Exists, Regex, Contains, Under, HostIn)
}

// ReadPath reads a path into the arguments. It returns nil after a mistake.
func ReadPath(f *document.File, n *document.Node) args.Path {
	text, ok := f.Text(n)
	if !ok {
		return nil
	}
	path, err := args.ParsePath(strings.TrimSpace(text))
	if strings.HasPrefix(text, "state.") {
		f.Errorf(n.Position, "%s can only be compared, with lte or lt, in the rule whose state block defines it; "+
			"write a limit instead, such as limits: [{counter: spend, max: 5000, window: day, increment_from: args.amount}]", document.Quote(text))
	} else if err != nil {
		f.Errorf(n.Position, "%s is not a path; %v", document.Quote(text), err)
	}
	return path
}

// Read compiles a condition. It returns nil after a mistake in the path or the operator.
func Read(f *document.File, n *document.Node) *Condition {
	o := f.Object(n, "path", "op", "value")
	c := &Condition{Position: n.Position, Path: ReadPath(f, o.Need("path", "args.amount")), Op: ReadOp(f, o.Need("op", "eq"))}
	value := o.Get("value")
	switch {
	case c.Op == "":
	case c.Op == Exists:
		c.ifMissing = value != nil && !f.Bool(value)
		c.test = func(args.Value) (bool, string) { return !c.ifMissing, "" }
	case value != nil:
		c.Operand = safetext.Clip(value.Brief(), 200)
		c.compile(f, value)
	case o.Field("value").Key != nil:
		f.Errorf(o.Field("value").Value.Position, "null equals nothing; test for it with op: exists, value: false")
	default:
		o.Need("value", "10")
	}
	if c.Path == nil || c.test == nil {
		return nil
	}
	return c
}

func (c *Condition) compile(f *document.File, value *document.Node) {
	switch c.Op {
	case Eq, Neq, In, NotIn:
		members := []*document.Node{value}
		if c.Op == In || c.Op == NotIn {
			members = f.Items(value)
		} else if value.Kind == document.List {
			f.Errorf(value.Position, "%s takes one value; for a list, use in or not_in", c.Op)
			return
		}
		c.values = readValues(f, members)
		if c.test = c.values.has; c.Op == Neq || c.Op == NotIn {
			c.test = not(c.test)
		}
	case Lt, Lte, Gt, Gte:
		var ok bool
		if c.bound, ok = f.Number(value); ok {
			c.test = compare(c.Op, c.bound)
		}
	case Regex:
		if c.pattern = readRegex(f, value); c.pattern != nil {
			c.test = onString(func(text []byte) (bool, string) { return c.pattern.Match(text), "" })
		}
	case Contains:
		c.test = contains([]byte(value.Text), readValues(f, []*document.Node{value}))
	case Under:
		c.test = under(readFolders(f, value))
	case HostIn:
		c.test = hostIn(readHosts(f, value))
	case Exists:
	}
}

func readValues(f *document.File, members []*document.Node) *valueSet {
	set := newValueSet()
	for _, n := range members {
		switch n.Kind {
		case document.String:
			set.addString(n.Text)
		case document.Bool:
			set.addBool(strings.ToLower(n.Text))
		case document.Number:
			number, _ := f.Number(n)
			set.addNumber(number)
		default:
			f.Errorf(n.Position, "expected text, a number, true or false, found %s", n.Kind)
		}
	}
	return set
}

func readRegex(f *document.File, n *document.Node) *regexp.Regexp {
	text, ok := f.Text(n)
	if !ok {
		return nil
	}
	pattern, err := regexp.Compile(text)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		f.Errorf(n.Position, "%s at %s; the syntax is RE2, which has no look-around or back-references", bad.Code, document.Quote(bad.Expr))
	} else if err != nil {
		f.Errorf(n.Position, "%v", err)
	}
	return pattern
}

func readFolders(f *document.File, list *document.Node) []string {
	var folders []string
	for _, n := range f.Items(list) {
		text, isText := f.Text(n)
		if folder, ok := cleanPath(text); ok && !strings.Contains(text, "*") {
			folders = append(folders, folder)
		} else if isText {
			f.Errorf(n.Position, "%s is not an absolute folder without wildcards, such as /srv/data", document.Quote(text))
		}
	}
	return folders
}

func readHosts(f *document.File, list *document.Node) map[string]bool {
	hosts := map[string]bool{}
	for _, n := range f.Items(list) {
		text, isText := f.Text(n)
		name, below := strings.CutPrefix(text, "*.")
		switch host, ok := cleanHost(strings.Trim(name, "[]")); {
		case ok && below && !isAddress(host):
			hosts["."+host] = true
		case ok && !below:
			hosts[host] = true
		case isText:
			f.Errorf(n.Position, "%s is not a host; write the like of example.com or *.example.com, without scheme or port", document.Quote(text))
		}
	}
	return hosts
}
