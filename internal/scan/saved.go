package scan

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/scan/risk"
)

// readSaved takes a file as people save them.
func readSaved(path string) (jsontext.Value, error) {
	if path == "-" {
		path = "/dev/stdin"
	}
	f := document.Read(path)
	for event, err := range mcp.Intake(nil).Events(bytes.NewReader(append(slices.Clip(f.Data), "\n\n"...))) { // as curl saves a streamed reply
		if err != nil {
			break
		}
		if reply := jsontext.Value(event.Data); rawjson.Lookup(reply, "id") != nil && rawjson.Lookup(reply, "method") == nil {
			return reply, nil
		}
	}
	if f.Failed() {
		return nil, errors.New(f.Problems()[0].Headline())
	}
	return f.JSON(f.Root), nil
}

// FromFile scans a saved tools/list, and reports whether that is only one page of a longer list.
func FromFile(path string) (_ *Record, partial bool, _ error) {
	value, err := readSaved(path)
	if err != nil {
		return nil, false, err
	}
	if rawjson.Lookup(value, "error", "code") != nil {
		return nil, false, fmt.Errorf("%s: %w", path, rpcErrorIn(value))
	} else if result := rawjson.Lookup(value, "result"); result != nil {
		value = result
	}
	partial = rawjson.Text(value, "nextCursor") != ""
	if value.Kind() == '{' {
		value = rawjson.Lookup(value, "tools")
	}
	tools, err := parseTools(value)
	if err != nil {
		return nil, false, fmt.Errorf("%s is not a tools/list reply, its result or an array of tools: %w", path, err)
	}
	return newRecord(Identity{Transport: File}, Auth{}, tools), partial, nil
}

// parseTools forgives all but a tool without one clear name.
func parseTools(list jsontext.Value) (tools []risk.Tool, _ error) {
	if list.Kind() != '[' {
		return nil, errors.New("it has no list of tools")
	}
	for i, element := range slices.Collect(rawjson.Elements(list)) {
		tool := risk.Tool{
			Name: rawjson.Text(element, "name"), Description: rawjson.Text(element, "description"),
			InputSchema: rawjson.Lookup(element, "inputSchema"), Annotations: rawjson.Lookup(element, "annotations"),
		}
		if tool.InputSchema == nil {
			tool.InputSchema = rawjson.Lookup(element, "input_schema") // as Python dumps it
		}
		if !element.IsValid() {
			return nil, fmt.Errorf("tool %d repeats a key, or is not valid Unicode", i+1)
		} else if tool.Name == "" {
			return nil, fmt.Errorf("tool %d has no name", i+1)
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// ReadRecord reads what `tollgate scan --json` printed.
func ReadRecord(path string) (*Record, error) {
	text, err := readSaved(path)
	if err != nil {
		return nil, err
	}
	var r Record
	switch err := json.Unmarshal(text, &r); {
	case r.Format > recordFormat:
		return nil, fmt.Errorf("%s has format %d, from a later release; this one reads format %d", path, r.Format, recordFormat)
	case err != nil || r.Format < 1 || r.Tools == nil:
		return nil, fmt.Errorf("%s is not a scan record; make one with tollgate scan --json", path)
	}
	return &r, nil
}
