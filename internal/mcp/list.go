package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Visible returns those of some tools that the caller may see.
type Visible func(tools []string) ([]string, error)

// VisibleTo asks the caller's policy.
func (g *Gate) VisibleTo(ctx context.Context, caller Caller) Visible {
	return func(tools []string) ([]string, error) { return g.FilterTools(ctx, caller.Grant, caller.Server, tools) }
}

// HoldsTools reports whether a message is a response with a list of tools.
func (m *Message) HoldsTools() bool { return m.Method == "" && Lookup(m.Result, "tools").Kind() == '[' }

// Filter drops tools from one page of a tools/list result, and marks it as one caller's own, so that no
// cache shows it to another.
func (visible Visible) Filter(result jsontext.Value) (jsontext.Value, error) {
	o, err := readObject(result)
	tools, isList := Elements(o.get("tools"))
	if cmp.Or(err, o.unambiguous("tools", "cacheScope")) != nil || !isList {
		return nil, errors.New("the server's list of tools is malformed")
	}
	names := make([]string, len(tools))
	for i, tool := range tools {
		if fields, _ := readObject(tool); fields.unambiguous("name") == nil {
			names[i], _ = stringOf(fields.get("name"))
		}
	}
	shown, err := visible(names)
	if err != nil {
		return nil, errors.New("the list of tools cannot be checked right now")
	}
	slices.Sort(shown)
	var kept [][]byte
	for i, tool := range tools {
		if _, found := slices.BinarySearch(shown, names[i]); found {
			kept = append(kept, tool)
		}
	}
	result = Replace(result, slices.Concat([]byte("["), bytes.Join(kept, []byte(",")), []byte("]")), "tools")
	if o.find("cacheScope") != nil {
		return Replace(result, []byte(`"private"`), "cacheScope"), nil
	}
	return bytes.Replace(result, []byte("{"), []byte(`{"cacheScope":"private",`), 1), nil
}

// FilterResponse is Filter for a whole response. A list that cannot be filtered becomes an error.
func (visible Visible) FilterResponse(m *Message) []byte {
	if m.Result == nil {
		return m.Raw
	}
	result, err := visible.Filter(m.Result)
	if err != nil {
		return Failure(m.ID, CodeInternal, err.Error())
	}
	return Replace(m.Raw, result, "result")
}
