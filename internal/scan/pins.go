package scan

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/scan/risk"
)

// Pins is a record's tools by name, to hold a running server to.
type Pins map[string][]Tool

// Pins returns the record's tools. A server may repeat a name.
func (r *Record) Pins() Pins {
	pins := Pins{}
	for _, tool := range r.Tools {
		tool.Assessment = risk.Assess(tool.Tool) // so that what a release has learned is no change in the server
		pins[tool.Name] = append(pins[tool.Name], tool)
	}
	return pins
}

// Compare is ChangesSince for one tool as a server lists it. The change has no Kind if the record has that tool.
func (p Pins) Compare(listed jsontext.Value) Change {
	tool, err := parseTool(listed)
	change := Change{Tool: rawjson.Text(listed, "name"), Kind: "added"}
	for _, recorded := range p[change.Tool] {
		change.Kind, change.In = "changed", differences([]Tool{recorded}, []Tool{{Tool: tool}})
		if err != nil || hasLookalikeKey(listed) {
			change.In = []string{"keys"}
		} else if change.In == nil {
			return Change{Tool: change.Tool}
		}
	}
	return change
}

// hasLookalikeKey reports whether a client that ignores case could read other values than were compared.
func hasLookalikeKey(tool jsontext.Value) bool {
	for member := range rawjson.Members(tool) {
		if slices.ContainsFunc([]string{"name", "description", "inputSchema"}, func(key string) bool {
			return member.Name != key && strings.EqualFold(member.Name, key)
		}) {
			return true
		}
	}
	return false
}
