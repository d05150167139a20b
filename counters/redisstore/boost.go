package redisstore

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

const boosted controlKind = "b"

// boostsIn parses the table's boosts once for all calls. One in an unknown format raises nothing.
func boostsIn(entries *controlEntries) map[string][]counters.Boost {
	byGrant := map[string][]counters.Boost{}
	for _, entry := range boosted.in(entries) {
		var d scripts.BoostDetails
		err := json.Unmarshal([]byte(entry.Details), &d)
		request := counters.BoostRequest{Grant: d.Grant, Counter: d.Counter, Add: d.Add, Duration: entry.Duration, By: d.By}
		if err == nil && request.Validate() == nil {
			byGrant[d.Grant] = append(byGrant[d.Grant], counters.Boost{BoostRequest: request, Since: entry.Since})
		}
	}
	return byGrant
}

// Boost implements counters.Store.
func (s *Store) Boost(ctx context.Context, r counters.BoostRequest) (counters.Boost, error) {
	if err := r.Validate(); err != nil {
		return counters.Boost{}, err
	}
	field := boosted.field(strconv.Itoa(len(r.Grant)) + ":" + r.Grant + r.Counter)
	if r.Add == 0 {
		_, err := s.clearControl(ctx, field)
		return counters.Boost{BoostRequest: r, Since: s.Now()}, err
	}
	change := scripts.SetControl(s.keys, field, r.Duration, scripts.BoostDetails{Grant: r.Grant, Counter: r.Counter, Add: r.Add, By: r.By})
	if err := s.changeControl(ctx, field, change); err != nil {
		return counters.Boost{}, err
	}
	_, value := change.Answer()
	return counters.Boost{BoostRequest: r, Since: scripts.ParseControl(value).Since}, nil
}

// Boosts implements counters.Store.
func (s *Store) Boosts(ctx context.Context) (all []counters.Boost) {
	known := s.knownControls(ctx)
	for _, grant := range slices.Sorted(maps.Keys(known.boosts)) {
		all = append(all, s.boostsOf(known, grant)...)
	}
	return all
}

func (s *Store) boostsOf(known *controls, grant string) (inForce []counters.Boost) {
	for _, b := range known.boosts[grant] {
		if b.End().After(s.now(known)) {
			inForce = append(inForce, b)
		}
	}
	return inForce
}
