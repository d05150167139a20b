package scan

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/scan/risk"
)

var errNoList = errors.New("it has no list of tools")

// parse returns the tools, and notes on what is amiss with them.
func (l List) parse() (tools []risk.Tool, notes []string, _ error) {
	if l.Doubt != "" {
		notes = append(notes, l.Doubt+", so some tools may be missing")
	}
	for i, text := range l.Tools {
		tool, err := parseTool(text)
		if err != nil {
			return nil, nil, fmt.Errorf("tool %d %w", i+1, err)
		}
		if !text.IsValid() {
			notes = append(notes, document.Quote(tool.Name)+" has text that is not valid Unicode, which is read as U+FFFD")
		}
		tools = append(tools, tool)
	}
	return tools, notes, nil
}

// parseTool forgives all but a tool without one clear meaning. Half a surrogate pair is common, because
// servers cut their descriptions short in UTF-16.
func parseTool(text jsontext.Value) (risk.Tool, error) {
	text = text.Clone()
	if !text.IsValid() && text.Format(jsontext.AllowInvalidUTF8(true)) != nil {
		return risk.Tool{}, errors.New("repeats a key")
	}
	tool := risk.Tool{
		Name: rawjson.Text(text, "name"), Description: rawjson.Text(text, "description"),
		InputSchema: rawjson.Lookup(text, "inputSchema"), Annotations: rawjson.Lookup(text, "annotations"),
	}
	if tool.InputSchema == nil {
		tool.InputSchema = rawjson.Lookup(text, "input_schema") // as Python dumps it
	}
	if tool.Name == "" {
		return tool, errors.New("has no name")
	}
	return tool, nil
}
