package server

import (
	"context"
	"slices"

	"google.golang.org/grpc"

	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/server/wire"
)

// typicalResult is how many bytes to expect of one.
const typicalResult = 192

// rawResponse passes through the gRPC codec as it is.
type rawResponse []byte

// directly describes the service to gRPC with Check and CheckBatch going straight between bytes and the
// engine's types. They bypass interceptors, of which there are none.
func (s *decisionService) directly() *grpc.ServiceDesc {
	desc := tollgatev1.DecisionService_ServiceDesc
	desc.Methods = slices.Clone(desc.Methods)
	direct := map[string]func(context.Context, func(any) error) (rawResponse, error){"Check": s.checkBytes, "CheckBatch": s.checkBatchBytes}
	for i, method := range desc.Methods {
		if handle := direct[method.MethodName]; handle != nil {
			desc.Methods[i].Handler = func(_ any, ctx context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				return handle(ctx, receive)
			}
		}
	}
	return &desc
}

func (s *decisionService) checkBytes(ctx context.Context, receive func(any) error) (rawResponse, error) {
	var req decision.Request
	if err := receive(&req); err != nil {
		return nil, err
	}
	result, err := s.Engine.Check(ctx, req)
	if err != nil {
		return nil, rpcError(err)
	}
	return wire.AppendResult(make([]byte, 0, typicalResult), &result)
}

func (s *decisionService) checkBatchBytes(ctx context.Context, receive func(any) error) (rawResponse, error) {
	var reqs []decision.Request
	if err := receive(&reqs); err != nil {
		return nil, err
	}
	results, err := s.Engine.CheckBatch(ctx, reqs)
	if err != nil {
		return nil, rpcError(err)
	}
	return wire.AppendResults(make([]byte, 0, typicalResult*len(results)), results)
}
