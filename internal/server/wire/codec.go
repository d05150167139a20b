// Package wire reads the service's requests and writes its responses.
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
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/rpc"
)

// Arguments are the agent's, so nothing about them may fail a request: a proxy may fail open on an
// error. The functions here lift them out before protobuf sees them, and leave the engine to deny.

// DecodeRequest returns the engine's form of a request.
func DecodeRequest(req *tollgatev1.CheckRequest) decision.Request {
	text := []byte(req.GetArgsJson())
	if object := req.GetArgs(); object != nil {
		text = structJSON(object)
	}
	return decision.Request{
		Tool:        req.GetTool(),
		Args:        text,
		Grant:       req.GetGrant(),
		Session:     req.GetSession(),
		Server:      req.GetServer(),
		RequestID:   req.GetRequestId(),
		DryRun:      req.GetDryRun(),
		Explain:     req.GetExplain(),
		ArgsUnknown: req.GetArgsUnknown(),
	}
}

func setRequest(message *tollgatev1.CheckRequest, req *decision.Request, argsJSON string) *tollgatev1.CheckRequest {
	*message = tollgatev1.CheckRequest{
		Tool:        req.Tool,
		Arguments:   &tollgatev1.CheckRequest_ArgsJson{ArgsJson: argsJSON},
		Grant:       req.Grant,
		Session:     req.Session,
		Server:      req.Server,
		RequestId:   req.RequestID,
		DryRun:      req.DryRun,
		Explain:     req.Explain,
		ArgsUnknown: req.ArgsUnknown,
	}
	return message
}

// Unmarshal is proto.Unmarshal, except that it accepts any arguments in a CheckRequest.
func Unmarshal(data []byte, message proto.Message) error {
	switch message := message.(type) {
	case *tollgatev1.CheckRequest:
		var req decision.Request
		err := ReadRequest(data, &req)
		setRequest(message, &req, string(req.Args))
		return err
	case *tollgatev1.CheckBatchRequest:
		reqs, err := ReadBatch(data)
		message.Checks = make([]*tollgatev1.CheckRequest, len(reqs))
		for i := range reqs {
			message.Checks[i] = setRequest(new(tollgatev1.CheckRequest), &reqs[i], string(reqs[i].Args))
		}
		return err
	default:
		return proto.Unmarshal(data, message)
	}
}

// ReadBatch reads a CheckBatchRequest, up to the first check that is one too many.
func ReadBatch(data []byte) (reqs []decision.Request, _ error) {
	err := readFields(data, func(number protowire.Number, value []byte) error {
		if number != 1 || len(reqs) > decision.MaxBatch {
			return nil
		}
		reqs = append(reqs, decision.Request{})
		err := ReadRequest(value, &reqs[len(reqs)-1])
		if errors.Is(err, errNotUTF8) { // an agent can cause this, and an empty check is denied alone
			reqs[len(reqs)-1], err = decision.Request{}, nil
		}
		return err
	}, func(protowire.Number, bool) {})
	return reqs, err
}

var errNotUTF8 = errors.New("a name is not valid UTF-8")

// ReadRequest reads a CheckRequest, and keeps none of data. A test holds it to the field numbers of decision.proto.
func ReadRequest(data []byte, req *decision.Request) error {
	const structField, textField = 2, 4
	names := [...]*string{1: &req.Tool, 3: &req.Grant, 5: &req.Session, 6: &req.Server, 7: &req.RequestID}
	flags := [...]*bool{8: &req.DryRun, 9: &req.Explain, 10: &req.ArgsUnknown}
	return readFields(data, func(number protowire.Number, value []byte) error {
		switch {
		case number == textField || number == structField && len(value) > args.MaxSize:
			req.Args = bytes.Clone(value[:min(len(value), args.MaxSize+1)])
		case number == structField:
			// A repeated Struct is doubtful: protobuf would merge the two.
			if object := new(structpb.Struct); req.Args == nil && proto.Unmarshal(value, object) == nil {
				req.Args = structJSON(object)
			} else {
				req.Args = []byte(rpc.Unreadable)
			}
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
		} else if value, _ := protowire.ConsumeBytes(data); kind == protowire.BytesType {
			if err := sized(number, value); err != nil {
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
		return []byte(rpc.Unreadable)
	}
	return text
}
