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
	return readFields(data, func(number protowire.Number, kind protowire.Type, value []byte) error {
		if number != elementField || kind != protowire.BytesType || len(*reqs) > decision.MaxBatch {
			return nil
		}
		*reqs = append(*reqs, decision.Request{})
		req := &(*reqs)[len(*reqs)-1]
		err := readCheck(value, req)
		if errors.Is(err, errNotUTF8) { // an agent can cause this, and an empty check is denied alone
			*req, err = decision.Request{}, nil
		}
		return err
	})
}

var errNotUTF8 = errors.New("a name is not valid UTF-8")

// readCheck reads a CheckRequest, and keeps none of data. A test holds it to the field numbers of decision.proto.
func readCheck(data []byte, req *decision.Request) error {
	names := [...]*string{1: &req.Tool, 3: &req.Grant, 5: &req.Session, 6: &req.Server, 7: &req.RequestID}
	flags := [...]*bool{8: &req.DryRun, 9: &req.Explain, 10: &req.ArgsUnknown}
	return readFields(data, func(number protowire.Number, kind protowire.Type, value []byte) error {
		switch {
		case kind == protowire.VarintType && int(number) < len(flags) && flags[number] != nil:
			n, _ := protowire.ConsumeVarint(value)
			*flags[number] = n != 0
		case kind != protowire.BytesType || int(number) >= len(names):
		case number == textField || number == structField && len(value) > args.MaxSize:
			req.Args = bytes.Clone(value[:min(len(value), args.MaxSize+1)])
		case number == structField && req.Args != nil: // doubtful, since protobuf would merge two Structs
			req.Args = []byte(rpc.Unreadable)
		case number == structField:
			req.Args = structJSON(value)
		case !utf8.Valid(value):
			return errNotUTF8
		default:
			*names[number] = string(value)
		}
		return nil
	})
}

// readFields visits a message's fields. A value comes without its length.
func readFields(data []byte, visit func(protowire.Number, protowire.Type, []byte) error) error {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, tagSize := protowire.ConsumeVarint(data)
		value := data[tagSize:size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if err := visit(number, kind, value); err != nil {
			return err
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
