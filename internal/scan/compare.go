package scan

import (
	"bytes"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/policy"
	"github.com/tollgate/tollgate/internal/scan/risk"
)

// ChangeKind says what happened to a tool.
type ChangeKind string

// Change is one tool's difference from an earlier record.
type Change struct {
	Tool string        `json:"tool"`
	Kind ChangeKind    `json:"change"`
	In   []string      `json:"in,omitzero"`
	Was  risk.Category `json:"was,omitzero"`
	Now  risk.Category `json:"now,omitzero"`
}

// ChangesSince compares two records, by the tools' names.
func (r *Record) ChangesSince(earlier *Record) (changes []Change) {
	before, after := earlier.Pins(), r.Pins()
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch was, now := before[name], after[name]; {
		case was == nil:
			changes = append(changes, Change{Tool: name, Kind: "added", Now: now[0].Category})
		case now == nil:
			changes = append(changes, Change{Tool: name, Kind: "removed", Was: was[0].Category})
		default:
			parts := differences(was, now)
			if !slices.EqualFunc(was, now, func(a, b Tool) bool { return a.Category == b.Category }) {
				parts = append(parts, "category")
			}
			if parts != nil {
				changes = append(changes, Change{name, "changed", parts, was[0].Category, now[0].Category})
			}
		}
	}
	return changes
}

func differences(was, now []Tool) (parts []string) {
	if !slices.EqualFunc(was, now, func(a, b Tool) bool { return a.Description == b.Description }) {
		parts = append(parts, "description")
	}
	if !slices.EqualFunc(was, now, func(a, b Tool) bool { return bytes.Equal(canonical(a.InputSchema), canonical(b.InputSchema)) }) {
		parts = append(parts, "schema")
	}
	return parts
}

func canonical(schema jsontext.Value) []byte {
	doc, err := args.Parse(schema)
	if err != nil {
		schema = schema.Clone()
		_ = schema.Compact()
		return schema
	}
	defer doc.Release()
	return doc.Root().AppendCanonical(nil)
}

// Catalog returns the tools, to check a policy against.
func (r *Record) Catalog() policy.Catalog {
	catalog := policy.Catalog{}
	for _, tool := range r.Tools {
		catalog[tool.Name] = func(path args.Path) bool { return mayHave(tool.InputSchema, path) }
	}
	return catalog
}

// mayHave is false only where a schema lists its properties plainly, and the path leaves them.
func mayHave(schema jsontext.Value, path args.Path) bool {
	if len(path) == 0 || slices.ContainsFunc([]string{"$ref", "anyOf", "oneOf", "allOf", "if", "patternProperties"},
		func(keyword string) bool { return rawjson.Lookup(schema, keyword) != nil }) {
		return true
	}
	if slices.Contains([]string{"string", "number", "integer", "boolean"}, rawjson.Text(schema, "type")) {
		return false
	}
	if !path[0].IsKey() {
		return mayHave(rawjson.Lookup(schema, "items"), path[1:])
	}
	if property := rawjson.Lookup(schema, "properties", path[0].Key); property != nil {
		return mayHave(property, path[1:])
	}
	if more := rawjson.Lookup(schema, "additionalProperties"); more != nil {
		return more.Kind() != 'f'
	}
	return rawjson.Lookup(schema, "properties") == nil && rawjson.Text(schema, "type") != "array"
}
