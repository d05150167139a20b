package server

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/rpc"
	"github.com/tollgate/tollgate/internal/server/wire"
)

type decisionService struct {
	tollgatev1.UnimplementedDecisionServiceServer
	*Config
}

func (s *decisionService) Check(ctx context.Context, req *tollgatev1.CheckRequest) (*tollgatev1.CheckResponse, error) {
	result, err := s.Engine.Check(ctx, wire.DecodeRequest(req))
	if err != nil {
		return nil, rpcError(err)
	}
	return rpc.EncodeResult(&result), nil
}

func (s *decisionService) CheckBatch(ctx context.Context, req *tollgatev1.CheckBatchRequest) (*tollgatev1.CheckBatchResponse, error) {
	reqs := make([]decision.Request, len(req.GetChecks()))
	for i, check := range req.GetChecks() {
		reqs[i] = wire.DecodeRequest(check)
	}
	results, err := s.Engine.CheckBatch(ctx, reqs)
	if err != nil {
		return nil, rpcError(err)
	}
	resp := &tollgatev1.CheckBatchResponse{Results: make([]*tollgatev1.CheckResponse, len(results))}
	for i := range results {
		resp.Results[i] = rpc.EncodeResult(&results[i])
	}
	return resp, nil
}

func (s *decisionService) Refund(ctx context.Context, req *tollgatev1.RefundRequest) (*tollgatev1.RefundResponse, error) {
	refunded, err := s.Engine.Refund(ctx, req.GetGrant(), req.GetRequestId())
	if err != nil && !errors.Is(err, decision.ErrInvalidRequest) {
		// The cause may hold an address, and this caller is no admin.
		return nil, status.Error(codes.Unavailable, "the store did not answer; it is safe to try again")
	} else if err != nil {
		return nil, rpcError(err)
	}
	return &tollgatev1.RefundResponse{Refunded: &refunded}, nil
}

func (s *decisionService) FilterTools(ctx context.Context, req *tollgatev1.FilterToolsRequest) (*tollgatev1.FilterToolsResponse, error) {
	visible, err := s.Engine.FilterTools(ctx, req.GetGrant(), req.GetServer(), req.GetTools())
	if err != nil {
		return nil, rpcError(err)
	}
	return &tollgatev1.FilterToolsResponse{Tools: visible}, nil
}

func (s *decisionService) LookupGrant(_ context.Context, req *tollgatev1.LookupGrantRequest) (*tollgatev1.LookupGrantResponse, error) {
	hash, err := hex.DecodeString(req.GetTokenSha256())
	if err != nil || len(hash) != sha256.Size {
		return nil, status.Error(codes.InvalidArgument, "token_sha256 must be 64 hex digits")
	}
	return &tollgatev1.LookupGrantResponse{Grant: s.Admin.Engine.Policies().GrantOf([sha256.Size]byte(hash))}, nil
}

// rpcError gives an engine's error its code. Whatever is not the request's fault is the store's.
func rpcError(err error) error {
	if errors.Is(err, decision.ErrInvalidRequest) {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return status.Error(codes.Unavailable, "the store failed: "+wire.Text(err.Error()))
}
