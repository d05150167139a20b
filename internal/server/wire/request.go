package wire

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/rpc"
)

const (
	elementField           = 1    // of a batch
	structField, textField = 2, 4 // a check's arguments
)

func readBinary(data []byte, target any) error {
	switch target := target.(type) {
	case *decision.Request:
		return readCheck(data, target)
	case *[]decision.Request:
		return readBatch(data, target)
	default:
		message, _ := target.(proto.Message)
		return proto.Unmarshal(data, message)
	}
}

// readBatch reads a CheckBatchRequest, up to the first check that is one too many.
func readBatch(data []byte, reqs *[]decision.Request) error {
	return readFields(data, func(number protowire.Number, value []byte) error {
		if number != elementField || len(*reqs) > decision.MaxBatch {
			return nil
		}
		*reqs = append(*reqs, decision.Request{})
		req := &(*reqs)[len(*reqs)-1]
		err := readCheck(value, req)
		if errors.Is(err, errNotUTF8) { // an agent can cause this, and an empty check is denied alone
			*req, err = decision.Request{}, nil
		}
		return err
	}, func(protowire.Number, bool) {})
}

var errNotUTF8 = errors.New("a name is not valid UTF-8")

// readCheck reads a CheckRequest, and keeps none of data. A test holds it to the field numbers of decision.proto.
func readCheck(data []byte, req *decision.Request) error {
	names := [...]*string{1: &req.Tool, 3: &req.Grant, 5: &req.Session, 6: &req.Server, 7: &req.RequestID}
	flags := [...]*bool{8: &req.DryRun, 9: &req.Explain, 10: &req.ArgsUnknown}
	return readFields(data, func(number protowire.Number, value []byte) error {
		switch {
		case number == textField || number == structField && len(value) > args.MaxSize:
			req.Args = bytes.Clone(value[:min(len(value), args.MaxSize+1)])
		case number == structField && req.Args != nil: // doubtful, since protobuf would merge two Structs
			req.Args = []byte(rpc.Unreadable)
		case number == structField:
			req.Args = structJSON(value)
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
func readFields(data []byte, sized func(protowire.Number, []byte) error, flag func(protowire.Number, bool)) error {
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
		} else if kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(data)
			if err := sized(number, value); err != nil {
				return err
			}
		}
		data = data[size:]
	}
	return nil
}

func structJSON(data []byte) []byte {
	var object structpb.Struct
	if proto.Unmarshal(data, &object) == nil {
		if text, err := protojson.Marshal(&object); err == nil {
			return text
		}
	}
	return []byte(rpc.Unreadable) // too deep, NaN or infinity
}
