// Package wire is the service's codecs. They read a check straight into the engine's Request, and
// write its Result, because building protobuf's messages would cost more than deciding.
//
// Arguments are the agent's, so nothing about them may fail a request: a proxy may fail open on an
// error. They are lifted out before protobuf sees them, and left for the engine to deny.
package wire

import (
	"context"
	"io"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/rpc"
)

// GRPC is the codec for gRPC.
type GRPC struct {
	encoding.CodecV2
	// Lenient names the messages that are read as empty, and so denied, if an agent's bytes spoil them.
	Lenient func(name string) bool
}

// Unmarshal reads a request.
func (c GRPC) Unmarshal(data mem.BufferSlice, target any) error {
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	err := readBinary(buffer.ReadOnlyData(), target)
	if message, ok := target.(proto.Message); ok && err != nil && c.Lenient(string(proto.MessageName(message))) {
		proto.Reset(message)
		return nil
	}
	return err
}

// Marshal writes a response.
func (c GRPC) Marshal(response any) (_ mem.BufferSlice, err error) {
	const typicalSize = 192
	var data []byte
	switch r := response.(type) {
	case *decision.Result:
		data, err = appendResult(make([]byte, 0, typicalSize), r)
	case *[]decision.Result:
		data, err = appendResults(make([]byte, 0, typicalSize*len(*r)), *r)
	default:
		return c.CodecV2.Marshal(response)
	}
	return mem.BufferSlice{mem.SliceBuffer(data)}, err
}

// The codecs for Connect.
var (
	Binary connect.Codec = connectCodec{connectproto.NewBinaryCodec(), readBinary}
	JSON   connect.Codec = connectCodec{connectproto.NewJSONCodec(), readJSON}
)

type connectCodec struct {
	connect.Codec
	read func(data []byte, target any) error
}

func (c connectCodec) UnmarshalRead(_ context.Context, r io.Reader, target any) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return c.read(data, target)
}

func (c connectCodec) MarshalWrite(ctx context.Context, w io.Writer, response any) error {
	switch r := response.(type) {
	case *decision.Result:
		response = rpc.EncodeResult(r)
	case *[]decision.Result:
		batch := new(tollgatev1.CheckBatchResponse)
		for i := range *r {
			batch.Results = append(batch.Results, rpc.EncodeResult(&(*r)[i]))
		}
		response = batch
	}
	return c.Codec.MarshalWrite(ctx, w, response)
}
