package redisstore

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// openApproval asks for the approval of a call that has none.
func (s *Store) openApproval(j *job) (outcome counters.Outcome, err error) {
	open := j.approval.Stored.Open(s.keys)
	opened := false
	// The index first, so that no request is missing from it.
	for _, op := range []scripts.Op{j.approval.Stored.Index(s.keys), open} {
		opened, err = j.redis.Scheduler.Run(j.caller, scripts.Call{Step: scripts.Apply, Ops: []scripts.Op{op}})
		if err != nil {
			return outcome, err
		}
	}
	if !open.Exists() {
		return counters.Outcome{Status: counters.TooManyHeld}, nil
	}
	return counters.Outcome{Status: counters.Held, Approval: &open.Stored.Approval, Opened: opened}, nil
}

// Resolve implements counters.Store.
func (s *Store) Resolve(ctx context.Context, resolution counters.Resolution) (counters.Approval, error) {
	found, err := detach(ctx, s, func(ctx context.Context, r *conn.Redis) ([]scripts.StoredApproval, error) {
		all, err := s.readApprovals(ctx, r, func(grant string) bool { return strings.HasPrefix(resolution.ID, scripts.IDPrefix(grant)) })
		if err != nil {
			return nil, err
		}
		return s.readCalls(ctx, r, slices.DeleteFunc(all, func(a scripts.StoredApproval) bool { return a.ID != resolution.ID }))
	})
	if len(found) == 0 {
		return counters.Approval{}, cmp.Or(err, counters.ErrNoApproval)
	}
	op := found[0].Resolve(s.keys, resolution)
	switch decided, err := s.apply(ctx, op); {
	case err != nil || !op.Exists():
		return counters.Approval{}, cmp.Or(err, counters.ErrNoApproval)
	case !decided:
		return op.Stored.Approval, counters.ErrResolved
	default:
		return op.Stored.Approval, nil
	}
}

// Approvals implements counters.Store.
func (s *Store) Approvals(ctx context.Context, query counters.ApprovalQuery) (counters.ApprovalPage, error) {
	return detach(ctx, s, func(ctx context.Context, r *conn.Redis) (page counters.ApprovalPage, _ error) {
		all, err := s.readApprovals(ctx, r, func(grant string) bool {
			return (query.Grant == "" || query.Grant == grant) && scripts.IDPrefix(grant)+"~" > query.After
		})
		if err != nil {
			return page, err
		}
		all = slices.DeleteFunc(all, func(a scripts.StoredApproval) bool { return a.State != counters.Pending || a.ID <= query.After })
		slices.SortFunc(all, func(a, b scripts.StoredApproval) int { return strings.Compare(a.ID, b.ID) })
		if size := max(query.Size, 1); len(all) > size {
			all, page.Next = all[:size], all[size-1].ID
		}
		all, err = s.readCalls(ctx, r, all)
		for _, a := range all {
			page.Approvals = append(page.Approvals, a.Approval)
		}
		return page, err
	})
}

// readApprovals returns some grants' live approvals, without their calls. It skips what it cannot read.
func (s *Store) readApprovals(ctx context.Context, r *conn.Redis, wanted func(grant string) bool) (all []scripts.StoredApproval, _ error) {
	grants, err := r.ZRange(ctx, s.keys.ApprovalIndex(), 0, -1).Result()
	if err != nil {
		return nil, err
	}
	pipe, states, known := r.Pipeline(), map[string]*redis.MapStringStringCmd{}, clocks{}
	for _, grant := range grants {
		if wanted(grant) {
			states[grant] = pipe.HGetAll(ctx, s.keys.Approvals(grant))
		}
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	for grant, cmd := range states {
		if err := cmd.Err(); err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, err
		}
		now, err := s.timeAt(ctx, r, s.keys.Approvals(grant), known)
		if err != nil {
			return nil, err
		}
		for digest, value := range cmd.Val() {
			a := scripts.StoredApproval{Digest: digest}
			a.Grant = grant
			if a.Parse(value) && a.ExpiresAt.After(now) {
				all = append(all, a)
			}
		}
	}
	return all, nil
}

// readCalls adds their calls to approvals, and leaves out any that was used meanwhile.
func (s *Store) readCalls(ctx context.Context, r *conn.Redis, approvals []scripts.StoredApproval) (whole []scripts.StoredApproval, _ error) {
	pipe, calls := r.Pipeline(), make([]*redis.SliceCmd, len(approvals))
	for i, a := range approvals {
		calls[i] = pipe.HMGet(ctx, s.keys.ApprovalCalls(a.Grant), a.Digest)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	for i, a := range approvals {
		if text, _ := calls[i].Val()[0].(string); a.ParseCall(text) {
			whole = append(whole, a)
		}
	}
	return whole, nil
}
