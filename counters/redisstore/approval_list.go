package redisstore

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
)

// Approvals implements counters.Store.
func (s *Store) Approvals(ctx context.Context, query counters.ApprovalQuery) (counters.ApprovalPage, error) {
	n, err := s.network(ctx)
	if err != nil {
		return counters.ApprovalPage{}, err
	}
	return detached(ctx, n, func(ctx context.Context) (page counters.ApprovalPage, _ error) {
		all, err := s.readApprovals(ctx, n, func(grant string) bool {
			return (query.Grant == "" || query.Grant == grant) && idPrefix(grant)+"~" > query.After
		})
		if err != nil {
			return page, err
		}
		all = slices.DeleteFunc(all, func(a storedApproval) bool { return a.State != counters.Pending || a.ID <= query.After })
		slices.SortFunc(all, func(a, b storedApproval) int { return strings.Compare(a.ID, b.ID) })
		if size := max(query.Size, 1); len(all) > size {
			all, page.Next = all[:size], all[size-1].ID
		}

		pipe, calls := n.client.Pipeline(), make([]*redis.SliceCmd, len(all))
		for i, a := range all {
			calls[i] = pipe.HMGet(ctx, a.at.calls, a.at.digest)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return page, err
		}
		for i, a := range all {
			if text, _ := calls[i].Val()[0].(string); a.describe(text) { // or else it was used meanwhile
				page.Approvals = append(page.Approvals, a.Approval)
			}
		}
		return page, nil
	})
}

// readApprovals returns some grants' live approvals, without their calls. It skips what it cannot read.
func (s *Store) readApprovals(ctx context.Context, n *network, wanted func(grant string) bool) (all []storedApproval, _ error) {
	grants, err := n.client.ZRange(ctx, s.keys.approvalIndex(), 0, -1).Result()
	if err != nil {
		return nil, err
	}
	pipe, states, clocks := n.client.Pipeline(), map[string]*redis.MapStringStringCmd{}, map[*redis.Client]time.Time{}
	for _, grant := range grants {
		if wanted(grant) {
			states[grant] = pipe.HGetAll(ctx, s.keys.approvals(grant))
		}
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	for grant, cmd := range states {
		if err := cmd.Err(); err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, err
		}
		now, err := n.timeAt(ctx, s.keys.approvals(grant), clocks)
		if err != nil {
			return nil, err
		}
		for digest, value := range cmd.Val() {
			if a, ok := s.keys.ticket(grant, digest).parse(value); ok && a.ExpiresAt.After(now) {
				all = append(all, a)
			}
		}
	}
	return all, nil
}
