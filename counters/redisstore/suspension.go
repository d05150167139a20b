package redisstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// suspensions are the control table's entries that stop a grant.
const suspensions controlKind = "g"

// Suspend implements counters.Store.
func (s *Store) Suspend(ctx context.Context, r counters.SuspendRequest) (counters.Suspension, error) {
	if err := r.Validate(); err != nil {
		return counters.Suspension{}, err
	}
	details := scripts.SuspensionDetails{Reason: r.Reason, By: r.By}
	since, err := s.changeControl(ctx, scripts.SetControl(s.keys, suspensions.field(r.Grant), r.Duration, details))
	return counters.Suspension{SuspendRequest: r, Since: time.UnixMicro(since).UTC(), Remaining: r.Duration}, err
}

// Resume implements counters.Store.
func (s *Store) Resume(ctx context.Context, grant string) (bool, error) {
	was, err := s.changeControl(ctx, scripts.ClearControl(s.keys, suspensions.field(grant)))
	return was == 1, err
}

// Suspended implements counters.Store. It answers from a copy that is at most a second old while Redis
// is up. Only in the first second of use may it wait.
func (s *Store) Suspended(ctx context.Context, grant string) (counters.Suspension, bool) {
	return s.suspension(s.knownControls(ctx), grant)
}

// Suspensions implements counters.Store.
func (s *Store) Suspensions(ctx context.Context) (all []counters.Suspension) {
	known := s.knownControls(ctx)
	for _, grant := range slices.Sorted(maps.Keys(known.entries[suspensions])) {
		if suspension, inForce := s.suspension(known, grant); inForce {
			all = append(all, suspension)
		}
	}
	return all
}

// suspension takes an entry in an unknown format for one without end.
func (s *Store) suspension(known *controls, grant string) (counters.Suspension, bool) {
	entry, ok := known.entries[suspensions][grant]
	if !ok {
		return counters.Suspension{}, false
	}
	var details scripts.SuspensionDetails
	if json.Unmarshal([]byte(entry.Details), &details) != nil {
		entry, details.Reason = scripts.Control{}, counters.ErrUnreadable.Error()
	}
	request := counters.SuspendRequest{Grant: grant, Reason: details.Reason, By: details.By, Duration: entry.Duration}
	return counters.Suspension{SuspendRequest: request, Since: entry.Since}.At(s.now(known))
}
