package redisstore

import (
	"context"
	"strings"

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
	field := suspensions.field(r.Grant)
	change := scripts.SetControl(s.keys, field, r.Duration, scripts.SuspensionDetails{Reason: r.Reason, By: r.By})
	if err := s.changeControl(ctx, field, change); err != nil {
		return counters.Suspension{}, err
	}
	_, value := change.Answer()
	return counters.Suspension{SuspendRequest: r, Since: scripts.ParseControl(value).Since, Remaining: r.Duration}, nil
}

// Resume implements counters.Store.
func (s *Store) Resume(ctx context.Context, grant string) (bool, error) {
	field := suspensions.field(grant)
	change := scripts.ClearControl(s.keys, field)
	err := s.changeControl(ctx, field, change)
	was, _ := change.Answer()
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
	for _, field := range known.entries.Keys() {
		grant, ok := strings.CutPrefix(field, suspensions.field(""))
		if suspension, inForce := s.suspension(known, grant); ok && inForce {
			all = append(all, suspension)
		}
	}
	return all
}

// suspension takes an entry in an unknown format for one without end.
func (s *Store) suspension(known *controls, grant string) (counters.Suspension, bool) {
	entry, ok := known.entries.Get(suspensions.field(grant))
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
