package main

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// pool is a few gRPC connections that cost the driver as little as gRPC allows.
type pool []*grpc.ClientConn

func dialPool(addr string, size int) (pool, error) {
	const window = 4 << 20 // fixed, so that no pings are spent on estimating one
	var p pool
	for range size {
		conn, err := grpc.NewClient("passthrough:///"+addr,
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithStaticStreamWindowSize(window),
			grpc.WithStaticConnWindowSize(window),
			grpc.WithDisableRetry(),
			grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{})),
		)
		if err != nil {
			p.close()
			return nil, err
		}
		p = append(p, conn)
	}
	return p, nil
}

func (p pool) invoke(ctx context.Context, caller int, method string, request encoded) (reply encoded, err error) {
	err = p[caller%len(p)].Invoke(ctx, method, &request, &reply)
	return reply, err
}

func (p pool) close() {
	for _, conn := range p {
		_ = conn.Close()
	}
}

// encoded is a protobuf message as it travels.
type encoded []byte

func encode(message proto.Message) encoded {
	b, _ := proto.Marshal(message) // only invalid UTF-8 would fail
	return b
}

// rawCodec moves *encoded messages, so that nothing is marshalled while the clock runs.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	message, ok := v.(*encoded)
	if !ok {
		return nil, fmt.Errorf("cannot send a %T", v)
	}
	return mem.BufferSlice{mem.SliceBuffer(*message)}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	message, ok := v.(*encoded)
	if !ok {
		return fmt.Errorf("cannot receive a %T", v)
	}
	*message = data.Materialize()
	return nil
}
