package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/rpc"
)

// UnmarshalJSON is protojson.Unmarshal, except that a CheckRequest's args are kept as written, with
// their big integers and duplicate keys. An unknown field is an error, so that a misspelt dry_run
// cannot become a real run.
func UnmarshalJSON(data []byte, message proto.Message) error {
	switch req := message.(type) {
	case *tollgatev1.CheckRequest:
		return readCheckJSON(data, req)
	case *tollgatev1.CheckBatchRequest:
		return readBatchJSON(data, req)
	default:
		return protojson.Unmarshal(data, message)
	}
}

func readCheckJSON(data []byte, req *tollgatev1.CheckRequest) error {
	quoted := false
	start, end := findMember(data, func(name string, kind jsontext.Kind) bool {
		quoted = name == "args_json" || name == "argsJson"
		return name == "args" && kind != 'n' || quoted && kind == '"'
	})
	if end == 0 {
		return protojson.Unmarshal(data, req)
	}
	text, placeholder := data[start:end], "{}"
	if quoted {
		var err error
		if text, err = jsontext.AppendUnquote(nil, text); err != nil {
			text = []byte(rpc.Unreadable)
		}
		placeholder = `""`
	}
	err := protojson.Unmarshal(slices.Concat(data[:start], []byte(placeholder), data[end:]), req)
	req.Arguments = &tollgatev1.CheckRequest_ArgsJson{ArgsJson: string(text)}
	return err
}

func readBatchJSON(data []byte, req *tollgatev1.CheckBatchRequest) error {
	start, end := findMember(data, func(name string, kind jsontext.Kind) bool { return name == "checks" && kind == '[' })
	if end == 0 {
		return protojson.Unmarshal(data, req)
	}
	if err := protojson.Unmarshal(slices.Concat(data[:start], []byte("[]"), data[end:]), req); err != nil {
		return err
	}
	d := lenientDecoder(data[start:end])
	_, _ = d.ReadToken() // findMember has read it all once
	for d.PeekKind() != ']' && len(req.Checks) <= decision.MaxBatch {
		text, _ := d.ReadValue()
		check := new(tollgatev1.CheckRequest)
		if err := readCheckJSON(text, check); err != nil && !text.IsValid(jsontext.AllowDuplicateNames(true)) {
			check.Reset() // a name is not Unicode; as in ReadBatch
		} else if err != nil {
			return fmt.Errorf("checks[%d]: %w", len(req.Checks), err)
		}
		req.Checks = append(req.Checks, check)
	}
	return nil
}

func lenientDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// findMember locates the value of an object's first wanted member. What it cannot read is protojson's to report.
func findMember(data []byte, wanted func(string, jsontext.Kind) bool) (start, end int) {
	d := lenientDecoder(data)
	if open, _ := d.ReadToken(); open.Kind() != '{' {
		return 0, 0
	}
	for d.PeekKind() == '"' {
		key, keyErr := d.ReadToken()
		name := key.String()
		value, valueErr := d.ReadValue()
		if errors.Join(keyErr, valueErr) != nil {
			break
		}
		if wanted(name, value.Kind()) {
			return int(d.InputOffset()) - len(value), int(d.InputOffset())
		}
	}
	return 0, 0
}
