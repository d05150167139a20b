package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/tollgate/tollgate/internal/document"
	"github.com/tollgate/tollgate/internal/plain"
)

// MaxName bounds the names of tools, grants, sessions, servers and requests, in bytes.
const MaxName = 512

// reader turns one file into a Policy, recording every mistake in the file.
type reader struct {
	*document.File
	policy *Policy
}

// read returns a policy that may be used only if the file has not failed.
func read(f *document.File, name string) *Policy {
	p := &Policy{Name: name, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(f.Data))}
	r := reader{f, p}
	root := f.Object(f.Root, "$schema", "version", "id", "description", "default", "hide", "all_tools", "tools")
	r.version(root.Get("version"))
	p.ID = cmp.Or(f.Name(root.Get("id")), name)
	if n := root.Get("description"); n != nil && n.Kind != document.Empty {
		p.Description, _ = f.Text(n)
	}
	p.DefaultAllow = document.Choice(f, root.Need("default", "deny"), "default", "allow", "deny") == "allow"

	for at, n := range r.items(root.Get("hide"), "/hide") {
		p.Entries = append(p.Entries, &Entry{Source: at, Tools: r.pattern(n), Hidden: &at})
	}
	for _, field := range f.Fields(root.Get("tools")) {
		r.tool(field)
	}
	if n := root.Get("all_tools"); n != nil {
		e := &Entry{Source: Source{"/all_tools", n.Position}, Tools: ParsePattern("*")}
		r.limits(e, f.Object(n, "limits").Get("limits"))
		p.Entries = append(p.Entries, e)
	}

	p.buildIndex()
	r.checkCalls()
	return p
}

func (r reader) version(n *document.Node) {
	if text, ok := r.Text(n); ok && strings.TrimSuffix(strings.TrimSpace(text), ".0") != "1" {
		r.Errorf(n.Position, `unknown version %s; this release reads version "1"`, document.Quote(text))
	}
}

// items yields a list's items, each with its place.
func (r reader) items(list *document.Node, pointer Pointer) func(yield func(Source, *document.Node) bool) {
	return func(yield func(Source, *document.Node) bool) {
		for i, item := range r.Items(list) {
			at := Source{pointer, item.Position}
			if list.Kind == document.List {
				at.Pointer = pointer.To(strconv.Itoa(i))
			}
			if !yield(at, item) {
				return
			}
		}
	}
}

func (r reader) pattern(n *document.Node) Pattern {
	name := r.Name(n)
	if len(name) > MaxName {
		r.Errorf(n.Position, "the name is longer than the limit of %d bytes", MaxName)
		name = name[:MaxName]
	}
	return ParsePattern(name)
}

func (r reader) tool(field document.Field) {
	e := &Entry{Source: Source{Pointer("/tools").To(plain.Clip(field.Key.Text, MaxName)), field.Key.Position}, Tools: r.pattern(field.Key)}
	o := r.Object(field.Value, "limits")
	r.limits(e, o.Get("limits"))

	_, named := e.Tools.Literal()
	e.Lists = named || len(field.Value.Fields) == 0 && !e.Tools.MatchesAll()
	r.policy.Entries = append(r.policy.Entries, e)
}
