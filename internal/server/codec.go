package server

import (
	"context"
	"fmt"
	"io"

	"connectrpc.com/connect/v2"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/server/wire"
)

// These codecs decode with package wire, so that bad arguments are denied rather than failed.

type grpcCodec struct{ encoding.CodecV2 }

func (grpcCodec) Unmarshal(data mem.BufferSlice, target any) (err error) {
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	switch target := target.(type) {
	case *decision.Request:
		err = wire.ReadRequest(buffer.ReadOnlyData(), target)
	case *[]decision.Request:
		*target, err = wire.ReadBatch(buffer.ReadOnlyData())
	default:
		err = decode(wire.Unmarshal, buffer.ReadOnlyData(), target)
	}
	return err
}

func (c grpcCodec) Marshal(message any) (mem.BufferSlice, error) {
	if raw, ok := message.(rawResponse); ok {
		return mem.BufferSlice{mem.SliceBuffer(raw)}, nil
	}
	return c.CodecV2.Marshal(message)
}

type connectCodec struct {
	connect.Codec
	unmarshal func([]byte, proto.Message) error
}

func (c connectCodec) UnmarshalRead(_ context.Context, r io.Reader, target any) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return decode(c.unmarshal, data, target)
}

func decode(unmarshal func([]byte, proto.Message) error, data []byte, target any) error {
	message, ok := target.(proto.Message)
	if !ok {
		return fmt.Errorf("%T is not a protobuf message", target)
	}
	err := unmarshal(data, message)
	if err != nil && isForeign(string(proto.MessageName(message))) {
		proto.Reset(message) // an agent's bytes can cause this, and an empty request is denied
		return nil
	}
	return err
}
