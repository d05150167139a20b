package wire

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/rpc"
)

const (
	elementField           = 1    // of a batch, a Struct or a list
	structField, textField = 2, 4 // a check's arguments
	attrsField             = 12
)

// maxAttrsStruct is past any Struct whose JSON is within the limit. At worst, "0," takes 11 bytes.
const maxAttrsStruct = 6 * args.MaxAttrsSize

// ReadBinary reads a request in protobuf's binary form, and keeps none of data.
func ReadBinary(data []byte, target any) error {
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
	return readElements(data, func(value []byte) error {
		if len(*reqs) > decision.MaxBatch {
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
	flags := [...]*bool{8: &req.DryRun, 9: &req.Explain, 10: &req.ArgsUnknown, 11: &req.SuspensionOnly}
	return readFields(data, func(number protowire.Number, kind protowire.Type, value []byte) error {
		switch {
		case kind == protowire.VarintType && int(number) < len(flags) && flags[number] != nil:
			n, _ := protowire.ConsumeVarint(value)
			*flags[number] = n != 0
		case kind == protowire.BytesType && number == attrsField && (req.Attrs != nil || len(value) > maxAttrsStruct):
			req.Attrs = []byte(rpc.Unreadable)
		case kind == protowire.BytesType && number == attrsField:
			req.Attrs = structJSON(value)
		case kind != protowire.BytesType || int(number) >= len(names):
		case number == textField || number == structField && len(value) > args.MaxSize:
			req.Args = keepArguments(value)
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

// keepArguments copies no more of oversize arguments than the engine needs to deny them.
func keepArguments(text []byte) []byte { return bytes.Clone(text[:min(len(text), args.MaxSize+1)]) }

// readFields visits a message's fields. A value comes without its length.
func readFields(data []byte, visit func(protowire.Number, protowire.Type, []byte) error) error {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if err := visit(number, kind, fieldValue(data[:size], kind)); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

// fieldValue returns a well-formed field without its tag and length.
func fieldValue(field []byte, kind protowire.Type) []byte {
	_, tagSize := protowire.ConsumeVarint(field)
	value := field[tagSize:]
	if kind == protowire.BytesType {
		value, _ = protowire.ConsumeBytes(value)
	}
	return value
}

// readElements visits the checks of a batch, the entries of a Struct or the values of a list.
func readElements(data []byte, visit func([]byte) error) error {
	return readFields(data, func(number protowire.Number, kind protowire.Type, value []byte) error {
		if number != elementField || kind != protowire.BytesType {
			return nil
		}
		return visit(value)
	})
}
