package server

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tollgate/tollgate/counters"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/auth"
	"github.com/tollgate/tollgate/internal/events"
	"github.com/tollgate/tollgate/internal/server/wire"
)

func (s *adminService) ListApprovals(ctx context.Context, req *tollgatev1.ListApprovalsRequest) (*tollgatev1.ListApprovalsResponse, error) {
	page, err := s.Engine.ListApprovals(ctx, counters.ApprovalQuery{Grant: req.GetGrant(), After: req.GetPageToken(), Size: int(req.GetPageSize())})
	if err != nil {
		return nil, rpcError(err)
	}
	resp := &tollgatev1.ListApprovalsResponse{NextPageToken: page.Next}
	for _, a := range page.Approvals {
		resp.Approvals = append(resp.Approvals, wire.EncodeApproval(a))
	}
	return resp, nil
}

func (s *adminService) ResolveApproval(ctx context.Context, req *tollgatev1.ResolveApprovalRequest) (*tollgatev1.ResolveApprovalResponse, error) {
	a, err := s.Engine.ResolveApproval(ctx, counters.Resolution{ID: req.GetApprovalId(), Approve: req.GetApprove(), By: auth.Name(ctx), Note: req.GetNote()})
	switch {
	case errors.Is(err, counters.ErrNoApproval):
		return nil, status.Error(codes.NotFound, err.Error())
	case errors.Is(err, counters.ErrResolved):
		return nil, status.Errorf(codes.FailedPrecondition, "the call was %s already, by %s", a.State, cmp.Or(wire.Text(a.By), "a caller without a token"))
	case err != nil:
		return nil, rpcError(err)
	}
	kind := events.Reject
	if req.GetApprove() {
		kind = events.Approve
	}
	s.acted(ctx, kind, events.Action{Grant: a.Grant, Server: a.Server, Tool: a.Tool, ApprovalID: a.ID, Note: a.Note})
	return &tollgatev1.ResolveApprovalResponse{Approval: wire.EncodeApproval(a)}, nil
}

func (s *adminService) SuspendGrant(ctx context.Context, req *tollgatev1.SuspendGrantRequest) (*tollgatev1.SuspendGrantResponse, error) {
	suspension, err := s.Engine.SuspendGrant(ctx, counters.SuspendRequest{
		Grant: req.GetGrant(), Reason: req.GetReason(), By: auth.Name(ctx), Duration: req.GetDuration().AsDuration(),
	})
	if err != nil {
		return nil, rpcError(err)
	}
	s.acted(ctx, events.Suspend, events.Action{Grant: suspension.Grant, Note: suspension.Reason, Seconds: suspension.Duration.Seconds()})
	return &tollgatev1.SuspendGrantResponse{Suspension: wire.EncodeSuspension(suspension)}, nil
}

func (s *adminService) ResumeGrant(ctx context.Context, req *tollgatev1.ResumeGrantRequest) (*tollgatev1.ResumeGrantResponse, error) {
	resumed, err := s.Engine.ResumeGrant(ctx, req.GetGrant())
	if err != nil {
		return nil, rpcError(err)
	}
	if resumed {
		s.acted(ctx, events.Resume, events.Action{Grant: req.GetGrant()})
	}
	return &tollgatev1.ResumeGrantResponse{Resumed: &resumed}, nil
}
