package wire

import (
	"errors"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/args"
)

// Arguments are the agent's, so nothing about them may fail a request: a proxy may fail open on an
// error. The functions here lift them out before protobuf sees them, and leave the engine to deny.

// unreadable stands in for arguments that have no JSON form. It is none either, and so is denied.
const unreadable = "{unreadable}"

// Unmarshal is proto.Unmarshal, except that it accepts any arguments in a CheckRequest.
func Unmarshal(data []byte, message proto.Message) error {
	switch req := message.(type) {
	case *tollgatev1.CheckRequest:
		return readCheck(data, req)
	case *tollgatev1.CheckBatchRequest:
		return readFields(data, func(number protowire.Number, value []byte) error {
			if number != 1 || len(req.Checks) > decision.MaxBatch { // one too many is enough for a refusal
				return nil
			}
			req.Checks = append(req.Checks, new(tollgatev1.CheckRequest))
			return readCheck(value, req.Checks[len(req.Checks)-1])
		}, func(protowire.Number, bool) {})
	default:
		return proto.Unmarshal(data, message)
	}
}

var errNotUTF8 = errors.New("a name is not valid UTF-8")

// readCheck has the field numbers of decision.proto. A test holds it to them.
func readCheck(data []byte, req *tollgatev1.CheckRequest) error {
	names := [...]*string{1: &req.Tool, 3: &req.Grant, 5: &req.Session, 6: &req.Server, 7: &req.RequestId}
	flags := [...]*bool{8: &req.DryRun, 9: &req.Explain, 10: &req.ArgsUnknown}
	return readFields(data, func(number protowire.Number, value []byte) error {
		switch {
		case number == 2 || number == 4:
			text := string(value[:min(len(value), args.MaxSize+1)])
			if number == 2 && len(value) <= args.MaxSize {
				text = unreadable
				// Protobuf would merge a repeated Struct.
				if object := new(structpb.Struct); req.Arguments == nil && proto.Unmarshal(value, object) == nil {
					text = string(structJSON(object))
				}
			}
			req.Arguments = &tollgatev1.CheckRequest_ArgsJson{ArgsJson: text}
		case int(number) >= len(names):
		case !utf8.Valid(value):
			return errNotUTF8
		default:
			*names[number] = string(value)
		}
		return nil
	}, func(number protowire.Number, on bool) {
		if int(number) < len(flags) && flags[number] != nil {
			*flags[number] = on
		}
	})
}

// readFields visits a message's fields that have a length, and those that could be booleans.
func readFields(data []byte, bytes func(protowire.Number, []byte) error, flag func(protowire.Number, bool)) error {
	for len(data) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 {
			return protowire.ParseError(tagSize)
		}
		data = data[tagSize:]
		size := protowire.ConsumeFieldValue(number, kind, data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if kind == protowire.VarintType {
			value, _ := protowire.ConsumeVarint(data)
			flag(number, value != 0)
		} else if value, _ := protowire.ConsumeBytes(data); kind == protowire.BytesType {
			if err := bytes(number, value); err != nil {
				return err
			}
		}
		data = data[size:]
	}
	return nil
}

func structJSON(object *structpb.Struct) []byte {
	text, err := protojson.Marshal(object)
	if err != nil { // NaN or infinity
		return []byte(unreadable)
	}
	return text
}
