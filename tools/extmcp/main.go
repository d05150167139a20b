// Command extmcp calls an ExtMcp service through agentgateway's own stubs, for the interop tests. It has
// a module of its own because those stubs depend on Istio.
//
//	extmcp ADDRESS request|response MESSAGE_JSON
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/agentgateway/agentgateway/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) != 3 {
		return errors.New("usage: extmcp ADDRESS request|response MESSAGE_JSON")
	}
	conn, err := grpc.NewClient(args[0], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	client := api.NewExtMcpClient(conn)
	if args[1] == "response" {
		return call(client.CheckResponse, new(api.McpResponse), args[2])
	}
	return call(client.CheckRequest, new(api.McpRequest), args[2])
}

func call[Req, Resp proto.Message](rpc func(context.Context, Req, ...grpc.CallOption) (Resp, error), req Req, text string) error {
	if err := protojson.Unmarshal([]byte(text), req); err != nil {
		return err
	}
	resp, err := rpc(context.Background(), req)
	if err != nil {
		return err
	}
	_, err = fmt.Println(protojson.Format(resp))
	return err
}
