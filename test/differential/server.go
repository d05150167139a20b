package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// server is Tollgate or the peer.
type server struct {
	refusal  error // why it did not load the files
	conn     *grpc.ClientConn
	httpAddr string
	redis    *redis.Client
}

// answer has a gRPC code or an HTTP status, and a response unless that is an error.
type answer struct {
	code     codes.Code
	status   int
	response *ratelimitv3.RateLimitResponse
}

func (a answer) String() string { return fmt.Sprintf("%v %d {%v}", a.code, a.status, a.response) }

func (a answer) equals(b answer) bool {
	return a.code == b.code && a.status == b.status && proto.Equal(a.response, b.response)
}

func (a answer) isRefusal() bool {
	return a.response.GetOverallCode() == ratelimitv3.RateLimitResponse_OVER_LIMIT
}

type transport func(*server, context.Context, *ratelimitv3.RateLimitRequest) (answer, error)

func (s *server) overGRPC(ctx context.Context, request *ratelimitv3.RateLimitRequest) (answer, error) {
	response, err := ratelimitv3.NewRateLimitServiceClient(s.conn).ShouldRateLimit(ctx, request)
	if status.Code(err) == codes.Unavailable {
		return answer{}, err
	}
	return answer{code: status.Code(err), response: response}, ctx.Err()
}

func (s *server) overJSON(ctx context.Context, request *ratelimitv3.RateLimitRequest) (answer, error) {
	body, err := protojson.Marshal(request)
	if err != nil {
		return answer{}, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.httpAddr+"/json", bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	reply, err := http.DefaultClient.Do(post)
	if err != nil {
		return answer{}, err
	}
	defer reply.Body.Close()
	a := answer{status: reply.StatusCode}
	text, err := io.ReadAll(reply.Body)
	if err != nil || (a.status != http.StatusOK && a.status != http.StatusTooManyRequests) {
		return a, err
	}
	a.response = new(ratelimitv3.RateLimitResponse)
	return a, protojson.Unmarshal(text, a.response)
}
