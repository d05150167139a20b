package redisstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
)

// approvalAction and approvalOutcome are the codes of approve.lua.
type (
	approvalAction  byte
	approvalOutcome string
)

const (
	lookForApproval approvalAction = iota + 1
	openApproval
	approve
	reject
	useApproval
	giveApprovalBack
)

const (
	approvalDone       approvalOutcome = "done"
	approvalFound      approvalOutcome = "found"
	approvalNone       approvalOutcome = "none"
	approvalsFull      approvalOutcome = "full"
	approvalUnreadable approvalOutcome = "unreadable"
)

// ticket says where a call's approval is.
type ticket struct {
	grant         string
	states, calls string // the keys
	digest        string
	// takenBy is the attempt of a call in stages. Without one, the approval is used at once.
	takenBy int64
}

func (ks keyspace) ticket(grant, digest string) *ticket {
	states := ks.approvals(grant)
	return &ticket{grant: grant, states: states, calls: states + ":calls", digest: digest}
}

// digestOf is stored, so it never changes.
func digestOf(r *counters.ApprovalRequest) string {
	var text []byte
	for _, part := range []string{r.Server, r.Policy, r.Tool, r.Args} {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// idPrefix starts the ids of a grant's approvals, so that an id leads to its slot.
func idPrefix(grant string) string {
	sum := sha256.Sum256([]byte(grant))
	return hex.EncodeToString(sum[:3])
}

func (t *ticket) id(number int64) string { return fmt.Sprintf("%s%014x", idPrefix(t.grant), number) }

type storedCall struct {
	Server string `json:"server"`
	Policy string `json:"policy"`
	Tool   string `json:"tool"`
	Args   string `json:"args"`
	Rule   string `json:"rule"`
}

type storedDecision struct {
	By          string    `json:"by"`
	Note        string    `json:"note"`
	RequestedAt time.Time `json:"requested_at"`
}

// encode is for plain structs, which cannot fail.
func encode[T storedCall | storedDecision | storedSuspension](value T) []byte {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return text
}

// storedApproval is an approval as drawn in approval.lua.
type storedApproval struct {
	counters.Approval
	at     *ticket
	number int64
}

func (t *ticket) parse(value string) (a storedApproval, ok bool) {
	const version, header = 1, 42
	states := map[byte]counters.ApprovalState{1: counters.Pending, 2: counters.Approved, 3: counters.Rejected, 4: counters.Approved}
	if len(value) < header || value[0] != version || states[value[1]] == "" {
		return a, false
	}
	number := func(i int) int64 { return readNumber([]byte(value[2+8*i : 10+8*i])) }
	a.at, a.number, a.Grant, a.State = t, number(1), t.grant, states[value[1]]
	a.ID, a.ExpiresAt, a.Timeout = t.id(a.number), time.UnixMicro(number(0)).UTC(), time.Duration(number(2))*time.Microsecond
	if a.State == counters.Pending {
		a.RequestedAt = a.ExpiresAt.Add(-a.Timeout)
		return a, true
	}
	var decision storedDecision
	err := json.Unmarshal([]byte(value[header:]), &decision)
	a.By, a.Note, a.RequestedAt = decision.By, decision.Note, decision.RequestedAt
	return a, err == nil
}

func (a *storedApproval) describe(text string) bool {
	var c storedCall
	err := json.Unmarshal([]byte(text), &c)
	a.Server, a.Policy, a.Tool, a.Args, a.Rule = c.Server, c.Policy, c.Tool, c.Args, c.Rule
	return err == nil
}

// onApproval runs approve.lua.
func (s *Store) onApproval(ctx context.Context, n *network, t *ticket, act approvalAction, number int64, timeout time.Duration, text []byte) (approvalOutcome, *counters.Approval, error) {
	input := append(append(s.clock.newInput(), byte(act)), t.digest...)
	input = append(appendNumbers(input, number, timeout.Microseconds()), text...)
	cmd := approveScript.run(ctx, n.client, []string{t.states, t.calls}, input)
	reply, err := cmd.StringSlice()
	unreadable := fmt.Errorf("key %q: %w", t.states, counters.ErrUnreadable)
	switch {
	case redis.HasErrorPrefix(err, "WRONGTYPE"), len(reply) > 0 && approvalOutcome(reply[0]) == approvalUnreadable:
		return "", nil, unreadable
	case err != nil:
		return "", nil, err
	case len(reply) == 1:
		return approvalOutcome(reply[0]), nil, nil
	case len(reply) != 3:
		return "", nil, errBadReply
	}
	a, ok := t.parse(reply[1])
	if !ok || !a.describe(reply[2]) {
		return "", nil, unreadable
	}
	return approvalOutcome(reply[0]), &a.Approval, nil
}

// hold finds or opens the request of a call that was not approved when it was charged.
func (s *Store) hold(ctx context.Context, n *network, t *ticket, r counters.ApprovalRequest, dryRun bool) (counters.Outcome, error) {
	return detached(ctx, n, func(ctx context.Context) (counters.Outcome, error) {
		act := lookForApproval
		if !dryRun {
			// The index first, so that no request is missing from it. A decision restarts the timeout, and
			// the minute is for nodes whose clocks differ.
			input := append(appendNumbers(s.clock.newInput(), (2*r.Timeout+time.Minute).Microseconds()), r.Grant...)
			if err := indexScript.run(ctx, n.client, []string{s.keys.approvalIndex()}, input).Err(); err != nil {
				return counters.Outcome{}, err
			}
			act = openApproval
		}
		outcome, a, err := s.onApproval(ctx, n, t, act, randomNumber(), r.Timeout, encode(storedCall{r.Server, r.Policy, r.Tool, r.Args, r.Rule}))
		switch {
		case err != nil:
			return counters.Outcome{}, err
		case outcome == approvalsFull:
			return counters.Outcome{Status: counters.TooManyHeld}, nil
		case outcome == approvalNone:
			a = &counters.Approval{ApprovalRequest: r, State: counters.Pending}
		}
		return counters.Outcome{Status: counters.Held, Approval: a, Opened: outcome == approvalDone}, nil
	})
}

// Resolve implements counters.Store.
func (s *Store) Resolve(ctx context.Context, r counters.Resolution) (counters.Approval, error) {
	n, err := s.network(ctx)
	if err != nil {
		return counters.Approval{}, err
	}
	return detached(ctx, n, func(ctx context.Context) (counters.Approval, error) {
		all, err := s.readApprovals(ctx, n, func(grant string) bool { return strings.HasPrefix(r.ID, idPrefix(grant)) })
		i := slices.IndexFunc(all, func(a storedApproval) bool { return a.ID == r.ID })
		if i < 0 {
			return counters.Approval{}, cmp.Or(err, counters.ErrNoApproval)
		}
		act := reject
		if r.Approve {
			act = approve
		}
		switch outcome, a, err := s.onApproval(ctx, n, all[i].at, act, all[i].number, 0, encode(storedDecision{r.By, r.Note, all[i].RequestedAt})); {
		case a == nil:
			return counters.Approval{}, cmp.Or(err, counters.ErrNoApproval)
		case outcome == approvalFound:
			return *a, counters.ErrResolved
		default:
			return *a, nil
		}
	})
}
