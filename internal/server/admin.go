package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/auth"
	"github.com/tollgate/tollgate/internal/events/decisionlog"
	"github.com/tollgate/tollgate/internal/server/wire"
	"github.com/tollgate/tollgate/internal/version"
)

const pingTimeout = time.Second

type adminService struct {
	tollgatev1.UnimplementedAdminServiceServer
	*Config
	started time.Time
}

func (s *adminService) ListCounters(ctx context.Context, req *tollgatev1.ListCountersRequest) (*tollgatev1.ListCountersResponse, error) {
	page, err := s.Engine.ListCounters(ctx, decision.CounterQuery{
		Filter:    wire.DecodeFilter(req),
		PageSize:  int(req.GetPageSize()),
		PageToken: req.GetPageToken(),
	})
	if err != nil {
		return nil, rpcError(err)
	}
	return &tollgatev1.ListCountersResponse{Counters: wire.EncodeCounters(page.Counters), NextPageToken: page.NextPageToken}, nil
}

func (s *adminService) ResetCounters(ctx context.Context, req *tollgatev1.ResetCountersRequest) (*tollgatev1.ResetCountersResponse, error) {
	filter := wire.DecodeFilter(req)
	result, err := s.Engine.ResetCounters(ctx, decision.ResetRequest{Filter: filter, DryRun: req.GetDryRun()})
	if result.Count > 0 && !req.GetDryRun() {
		s.Engine.Act(ctx, decisionlog.Action{
			Kind: decisionlog.Reset, By: auth.Name(ctx), Count: result.Count,
			Grant: filter.Grant, Session: filter.Session, Server: filter.Server, Counter: filter.Name, Policy: filter.Policy,
		})
	}
	if err != nil {
		return nil, rpcError(err)
	}
	return &tollgatev1.ResetCountersResponse{Count: new(uint32(result.Count)), Counters: wire.EncodeCounters(result.Sample)}, nil
}

func (s *adminService) GetStatus(ctx context.Context, _ *tollgatev1.GetStatusRequest) (*tollgatev1.GetStatusResponse, error) {
	loaded := s.Reloads.State()
	resp := &tollgatev1.GetStatusResponse{
		Version:      version.String(),
		StartedAt:    timestamppb.New(s.started),
		Store:        s.storeStatus(ctx),
		GrantsDigest: loaded.Value.GrantsDigest(),
		LoadedAt:     timestamppb.New(loaded.At),
		Shadow:       s.Shadow,
	}
	if loaded.Err != nil {
		resp.ReloadError = wire.Text(loaded.Err.Error())
	}
	for _, p := range loaded.Value.List() {
		resp.Policies = append(resp.Policies, &tollgatev1.PolicyStatus{Name: wire.Text(p.Name), Id: wire.Text(p.ID), Digest: p.Digest})
	}
	for _, suspension := range s.Engine.Suspensions(ctx) {
		resp.Suspensions = append(resp.Suspensions, wire.EncodeSuspension(suspension))
	}
	return resp, nil
}

func (s *adminService) storeStatus(ctx context.Context) *tollgatev1.StoreStatus {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	err := s.Store.Ping(ctx)
	status := &tollgatev1.StoreStatus{Location: wire.Text(s.StoreLocation), Reachable: new(err == nil)}
	if err != nil {
		status.Error = wire.Text(err.Error())
	}
	return status
}
