package server

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/auth"
	"github.com/tollgate/tollgate/internal/events"
	"github.com/tollgate/tollgate/internal/server/wire"
	"github.com/tollgate/tollgate/internal/version"
)

// Admin is what the admin service shows and acts on.
type Admin struct {
	Engine *decision.Engine
	Events events.Bus
	// Loaded returns the policies in force, when they were loaded, and why the last reload failed.
	Loaded func() (*decision.Policies, time.Time, error)
	Shadow bool
	Store  string // where it is
	Ping   func(context.Context) error
}

type adminService struct {
	tollgatev1.UnimplementedAdminServiceServer
	Admin
	log     *slog.Logger
	started time.Time
}

func (s *adminService) acted(ctx context.Context, kind events.Kind, a events.Action) {
	a.By = auth.Name(ctx)
	s.Events.Acted(ctx, kind, a)
	s.log.Info("an operator acted", "action", kind, "by", a.By, "grant", a.Grant, "approval_id", a.ApprovalID, "counters", a.Count)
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
		s.acted(ctx, events.Reset, events.Action{
			Count: result.Count, Grant: filter.Grant, Session: filter.Session, Server: filter.Server, Counter: filter.Name, Policy: filter.Policy,
		})
	}
	if err != nil {
		return nil, rpcError(err)
	}
	return &tollgatev1.ResetCountersResponse{Count: new(uint32(result.Count)), Counters: wire.EncodeCounters(result.Sample)}, nil
}

func (s *adminService) GetStatus(ctx context.Context, _ *tollgatev1.GetStatusRequest) (*tollgatev1.GetStatusResponse, error) {
	policies, at, err := s.Loaded()
	resp := &tollgatev1.GetStatusResponse{
		Version:      version.String(),
		StartedAt:    timestamppb.New(s.started),
		Store:        s.storeStatus(ctx),
		GrantsDigest: policies.GrantsDigest(),
		LoadedAt:     timestamppb.New(at),
		Shadow:       s.Shadow,
	}
	if err != nil {
		resp.ReloadError = wire.Text(err.Error())
	}
	for _, p := range policies.List() {
		resp.Policies = append(resp.Policies, &tollgatev1.PolicyStatus{Name: wire.Text(p.Name), Id: wire.Text(p.ID), Digest: p.Digest})
	}
	for _, suspension := range s.Engine.Suspensions(ctx) {
		resp.Suspensions = append(resp.Suspensions, wire.EncodeSuspension(suspension))
	}
	return resp, nil
}

func (s *adminService) storeStatus(ctx context.Context) *tollgatev1.StoreStatus {
	err := s.Ping(ctx)
	status := &tollgatev1.StoreStatus{Location: wire.Text(s.Store), Reachable: new(err == nil)}
	if err != nil {
		status.Error = wire.Text(err.Error())
	}
	return status
}
