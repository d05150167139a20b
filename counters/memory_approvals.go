package counters

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"
)

// grantApprovals is one grant's approvals, by their call.
type grantApprovals struct {
	byCall  map[ApprovalRequest]*Approval
	expires micros // with the last of them
}

func (g *grantApprovals) expiry() micros { return g.expires }

func (r ApprovalRequest) call() ApprovalRequest {
	r.Rule, r.Timeout = "", 0
	return r
}

func (g *grantApprovals) restart(now micros, a *Approval) {
	a.ExpiresAt = now.time().Add(a.Timeout)
	g.expires = max(g.expires, micros(a.ExpiresAt.UnixMicro()))
}

func (m micros) time() time.Time { return time.UnixMicro(int64(m)).UTC() }

// hold returns the outcome of a call that is not approved, opening a request if it has none.
func (m *memory) hold(now micros, call Call) (_ Outcome, held bool) {
	request := call.Approval
	if request == nil {
		return Outcome{}, false
	}
	g := m.approvals.items[request.Grant]
	if g == nil {
		g = &grantApprovals{byCall: map[ApprovalRequest]*Approval{}}
	}
	waiting := 0
	for key, a := range g.byCall {
		if !a.ExpiresAt.After(now.time()) {
			delete(g.byCall, key)
		} else if a.State == Pending {
			waiting++
		}
	}
	switch a := g.byCall[request.call()]; {
	case a != nil:
		return Outcome{Status: Held, Approval: new(*a)}, a.State != Approved
	case waiting >= MaxPendingApprovals:
		return Outcome{Status: TooManyHeld}, true
	case call.DryRun:
		return Outcome{Status: Held, Approval: &Approval{ApprovalRequest: *request, State: Pending}}, true
	}
	a := &Approval{ApprovalRequest: *request, ID: strings.ToLower(rand.Text()), State: Pending, RequestedAt: now.time()}
	g.byCall[request.call()] = a
	g.restart(now, a)
	m.approvals.put(request.Grant, g)
	return Outcome{Status: Held, Approval: new(*a), Opened: true}, true
}

func (m *memory) useApproval(request *ApprovalRequest) (id string) {
	if request != nil {
		byCall := m.approvals.items[request.Grant].byCall
		id = byCall[request.call()].ID
		delete(byCall, request.call())
	}
	return id
}

func (m *memory) liveApprovals(now micros) (live []*Approval) {
	for _, g := range m.approvals.items {
		live = slices.AppendSeq(live, maps.Values(g.byCall))
	}
	return slices.DeleteFunc(live, func(a *Approval) bool { return !a.ExpiresAt.After(now.time()) })
}

func (m *memory) Approvals(_ context.Context, query ApprovalQuery) (page ApprovalPage, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.liveApprovals(m.now()) {
		if a.State == Pending && a.ID > query.After && (query.Grant == "" || query.Grant == a.Grant) {
			page.Approvals = append(page.Approvals, *a)
		}
	}
	slices.SortFunc(page.Approvals, func(a, b Approval) int { return strings.Compare(a.ID, b.ID) })
	if size := max(query.Size, 1); len(page.Approvals) > size {
		page.Approvals, page.Next = page.Approvals[:size], page.Approvals[size-1].ID
	}
	return page, nil
}

func (m *memory) Resolve(_ context.Context, r Resolution) (Approval, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	live := m.liveApprovals(now)
	i := slices.IndexFunc(live, func(a *Approval) bool { return a.ID == r.ID })
	if i < 0 {
		return Approval{}, ErrNoApproval
	}
	a := live[i]
	if a.State != Pending {
		return *a, ErrResolved
	}
	if a.State, a.By, a.Note = Rejected, r.By, r.Note; r.Approve {
		a.State = Approved
	}
	m.approvals.items[a.Grant].restart(now, a)
	return *a, nil
}
