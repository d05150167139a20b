package wire

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/args"
)

// Arguments are the agent's, so nothing about them may fail a request: a proxy may fail open on an
// error. The functions here lift them out before protobuf sees them, and leave the engine to deny.

const (
	argsField     protowire.Number = 2
	argsJSONField protowire.Number = 4
)

// unreadable stands in for arguments that have no JSON form. It is none either, and so is denied.
const unreadable = "{unreadable}"

// Unmarshal is proto.Unmarshal, except that it accepts any arguments in a CheckRequest.
func Unmarshal(data []byte, message proto.Message) error {
	req, ok := message.(*tollgatev1.CheckRequest)
	if !ok {
		return proto.Unmarshal(data, message)
	}
	if len(data) <= args.MaxSize && proto.Unmarshal(data, req) == nil {
		return nil
	}
	var rest []byte
	var lifted tollgatev1.CheckRequest_ArgsJson
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		value, _ := protowire.ConsumeBytes(data[protowire.SizeTag(number):size])
		switch {
		case kind != protowire.BytesType || number != argsField && number != argsJSONField:
			rest = append(rest, data[:size]...)
		case number == argsJSONField || len(value) > args.MaxSize:
			lifted.ArgsJson = string(value)
		default:
			lifted.ArgsJson = unreadable
			if object := new(structpb.Struct); proto.Unmarshal(value, object) == nil {
				lifted.ArgsJson = string(structJSON(object))
			}
		}
		data = data[size:]
	}
	err := proto.Unmarshal(rest, req)
	req.Arguments = &lifted
	return err
}

func structJSON(object *structpb.Struct) []byte {
	text, err := protojson.Marshal(object)
	if err != nil { // NaN or infinity
		return []byte(unreadable)
	}
	return text
}

// UnmarshalJSON is protojson.Unmarshal, except that a CheckRequest's args are kept as written, with
// their big integers and duplicate keys. An unknown field is an error, so that a misspelt dry_run
// cannot become a real run.
func UnmarshalJSON(data []byte, message proto.Message) error {
	req, ok := message.(*tollgatev1.CheckRequest)
	if !ok {
		return protojson.Unmarshal(data, message)
	}
	start, end, name := findArguments(data)
	if name == "" {
		return protojson.Unmarshal(data, req)
	}
	text, placeholder := data[start:end], "{}"
	if name != "args" {
		var err error
		if text, err = jsontext.AppendUnquote(nil, text); err != nil {
			text = []byte(unreadable)
		}
		placeholder = `""`
	}
	err := protojson.Unmarshal(slices.Concat(data[:start], []byte(placeholder), data[end:]), req)
	req.Arguments = &tollgatev1.CheckRequest_ArgsJson{ArgsJson: string(text)}
	return err
}

// findArguments locates the value of args or args_json. What it cannot read is protojson's to report.
func findArguments(data []byte) (start, end int, name string) {
	d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, _ := d.ReadToken(); open.Kind() != '{' {
		return 0, 0, ""
	}
	for d.PeekKind() == '"' {
		key, keyErr := d.ReadToken()
		name := key.String()
		value, valueErr := d.ReadValue()
		if errors.Join(keyErr, valueErr) != nil {
			break
		}
		if name == "args" && value.Kind() != 'n' || (name == "args_json" || name == "argsJson") && value.Kind() == '"' {
			return int(d.InputOffset()) - len(value), int(d.InputOffset()), name
		}
	}
	return 0, 0, ""
}
