package args

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Path leads into the arguments: args.a.b, args.files[0].path, args.files[*].path, args["a.b"].
// One that starts with attrs leads into the caller's attributes instead.
type Path []Step

// Step is a key, or else an index.
type Step struct {
	Key   string
	Index int // or one of the constants below

	inAttrs bool // of the first step
}

const (
	byKey = -1
	every = -2
)

// A bare key has no outer spaces, which would be a slip that silently matches nothing.
const bareKey = `[^\s.\[\]*"'](?:[^.\[\]*"']*[^\s.\[\]*"'])?`

var (
	stepSyntax = regexp.MustCompile(`^(?:\.(` + bareKey + `)|\[(\d{1,9}|\*)\]|\[("(?:[^"\\]|\\.)*")\]|\['([^']*)'\])`)
	isBareKey  = regexp.MustCompile(`^` + bareKey + `$`)
)

// IsKey reports whether the step goes into an object.
func (s Step) IsKey() bool { return s.Index == byKey }

// KeyPath returns the path of a top-level argument.
func KeyPath(key string) Path { return Path{{Key: key, Index: byKey}} }

// Attr returns the path of a member of the attribute at p or, if p is empty, of a top-level attribute.
func (p Path) Attr(key string) Path {
	return append(slices.Clip(p), Step{Key: key, Index: byKey, inAttrs: len(p) == 0})
}

// InAttrs reports whether the path leads into the attributes.
func (p Path) InAttrs() bool { return len(p) > 0 && p[0].inAttrs }

// Attrs returns the name of the top-level attribute that the path reads, if it reads one.
func (p Path) Attrs() []string {
	if !p.InAttrs() {
		return nil
	}
	return []string{p[0].Key}
}

// ParseAnyPath reads a path into the arguments or the attributes.
func ParseAnyPath(text string) (Path, error) {
	rest, ok := strings.CutPrefix(text, "attrs")
	if !ok {
		return ParsePath(text)
	}
	path, err := ParsePath("args" + rest)
	if err != nil {
		return nil, errors.New(`write the like of attrs.email, attrs.groups[*] or attrs["a.b"]`)
	}
	path[0].inAttrs = true
	return path, nil
}

// ParsePath reads a path into the arguments.
func ParsePath(text string) (Path, error) {
	rest, ok := strings.CutPrefix(text, "args")
	if !ok || rest == "" || rest[0] != '.' && rest[0] != '[' {
		return nil, errors.New(`it must start with "args.", as in args.amount`)
	}
	var path Path
	for rest != "" {
		m := stepSyntax.FindStringSubmatch(rest)
		if m == nil || len(path) == MaxDepth {
			return nil, errors.New(`write the like of args.a.b, args.files[0], args.files[*].path or args["a.b"]`)
		}
		step := Step{Key: m[1] + m[4], Index: byKey}
		switch {
		case m[2] == "*":
			step.Index = every
		case m[2] != "":
			step.Index, _ = strconv.Atoi(m[2])
		case m[3] != "":
			key, err := jsontext.AppendUnquote(nil, m[3])
			if err != nil {
				return nil, errors.New("a quoted key must be a JSON string")
			}
			step.Key = string(key)
		}
		path, rest = append(path, step), rest[len(m[0]):]
	}
	if path[0].Index != byKey {
		return nil, errors.New("the arguments are an object, so it must start with a key")
	}
	return path, nil
}

// String is the same for all spellings of a path. Counters are kept under it, so it never changes.
func (p Path) String() string {
	text := []byte("args")
	if p.InAttrs() {
		text = []byte("attrs")
	}
	for _, step := range p {
		switch {
		case step.Index == every:
			text = append(text, "[*]"...)
		case step.Index != byKey:
			text = fmt.Appendf(text, "[%d]", step.Index)
		case isBareKey.MatchString(step.Key):
			text = append(append(text, '.'), step.Key...)
		default:
			text, _ = jsontext.AppendQuote(append(text, '['), step.Key)
			text = append(text, ']')
		}
	}
	return string(text)
}

// HasWildcard reports whether the path has a [*], and so may lead to any number of values.
func (p Path) HasWildcard() bool {
	return slices.ContainsFunc(p, func(s Step) bool { return s.Index == every })
}

// Unanswerable says what to send instead of an argument that a rule cannot be evaluated on.
// It never quotes the argument.
type Unanswerable struct {
	Path Path
	Want string // follows "must be"
}

func (e *Unanswerable) Error() string { return fmt.Sprintf("%v must be %s", e.Path, e.Want) }

// Visit calls visit with each value that the path leads to, missing ones included, until it fails.
func (p Path) Visit(d *Doc, visit func(Value) error) error { return p.visit(d.Root(), 0, visit) }

// Get returns the value at a path without a [*].
func (p Path) Get(d *Doc) (found Value, err error) {
	err = p.Visit(d, func(v Value) error {
		found = v
		return nil
	})
	return found, err
}

func (p Path) visit(v Value, depth int, visit func(Value) error) error {
	kind := v.Kind()
	if depth == len(p) || kind == Missing {
		return visit(v)
	}
	step := p[depth]
	if step.Index == byKey {
		if kind != Object {
			return &Unanswerable{p[:depth], "an object"}
		}
		member, err := v.Member(step.Key)
		if err != nil {
			return &Unanswerable{p[:depth+1], "spelt in exactly that letter case"}
		}
		return p.visit(member, depth+1, visit)
	}

	if kind != List {
		return &Unanswerable{p[:depth], "a list"}
	}
	index := 0
	for element := range v.Elements() {
		if step.Index == every || step.Index == index {
			if err := p.visit(element, depth+1, visit); err != nil || step.Index == index {
				return err
			}
		}
		index++
	}
	if step.Index == every {
		return nil
	}
	return visit(Value{})
}
