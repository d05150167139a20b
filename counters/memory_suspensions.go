package counters

import (
	"context"
	"maps"
	"slices"
)

func (m *memory) Suspend(_ context.Context, request SuspendRequest) (Suspension, error) {
	if err := request.Validate(); err != nil {
		return Suspension{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.clock()
	maps.DeleteFunc(m.suspensions, func(_ string, s Suspension) bool {
		_, inForce := s.At(now)
		return !inForce
	})
	m.suspensions[request.Grant] = Suspension{request, now, request.Duration}
	return m.suspensions[request.Grant], nil
}

func (m *memory) Resume(_ context.Context, grant string) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, was := m.suspension(grant)
	delete(m.suspensions, grant)
	return was, nil
}

func (m *memory) Suspended(_ context.Context, grant string) (Suspension, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.suspension(grant)
}

func (m *memory) Suspensions(context.Context) []Suspension {
	m.mu.Lock()
	defer m.mu.Unlock()
	var all []Suspension
	for _, grant := range slices.Sorted(maps.Keys(m.suspensions)) {
		if s, inForce := m.suspension(grant); inForce {
			all = append(all, s)
		}
	}
	return all
}

func (m *memory) suspension(grant string) (Suspension, bool) {
	if s, ok := m.suspensions[grant]; ok {
		return s.At(m.clock())
	}
	return Suspension{}, false
}
