package redisstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tollgate/tollgate/counters"
)

// A cluster cannot charge several slots atomically, so such a call goes in stages: the grant's own
// slot first, then the others. A stage leaves a pending record, by which it is undone if a later one
// refuses. That may hold quota for a moment, but never admits too much.
//
// With a request id, the request's record is the first stage's, and decides for all: it is committed
// once every slot has accepted, and stages are undone only if it is not. A retry that finds it
// pending carries on under the same attempt number, so no stage is charged twice. One that finds it
// abandoned, or pending for over a second, undoes that attempt and starts another.
//
// The first stage also takes the call's approval, which is used up or given back with the attempt.

// undoTTL is how long the records of a call without a request id stay around to be undone.
const undoTTL = 10 * time.Second

// errOvertaken means that a concurrent repeat of the request undid this attempt.
var errOvertaken = errors.New("concurrent repeats of one request keep undoing each other")

type stage struct {
	owner   string
	charges []charge
	indexes []int // of the charges in the whole call
}

// stagesOf groups a job's keys by slot. Grants' slots come first, so that a grant which is over its
// own limit never holds quota that others share.
func stagesOf(j *job) []stage {
	var stages []stage
	if j.record != nil || j.ticket != nil {
		stages = append(stages, stage{owner: ownerOf(j.firstKey())})
	}
	for _, grants := range []bool{true, false} {
		for i, c := range j.charges {
			owner := ownerOf(c.key)
			if strings.Contains(owner, "{g:") != grants {
				continue
			}
			at := slices.IndexFunc(stages, func(s stage) bool { return s.owner == owner })
			if at < 0 {
				at, stages = len(stages), append(stages, stage{owner: owner})
			}
			stages[at].charges, stages[at].indexes = append(stages[at].charges, c), append(stages[at].indexes, i)
		}
	}
	return stages
}

// attempt is one pass of a call through its stages.
type attempt struct {
	store  *Store
	net    *network
	whole  *job
	stages []stage
	number int64

	verdict
	held int // how many stages, from the first, are charged
}

func (s *Store) chargeInStages(n *network, whole *job, stages []stage) (outcome counters.Outcome, err error) {
	ctx, cancel := whole.context()
	defer cancel()
	for range 3 {
		a := attempt{store: s, net: n, whole: whole, stages: stages, number: randomNumber()}
		if err = a.run(ctx); err == nil {
			if a.held > 0 && (a.status == statusAllowed || a.status == statusCommitted) {
				a.settleApproval(ctx, useApproval)
			}
			return a.outcome()
		} else if !errors.Is(err, errOvertaken) {
			break
		}
	}
	return counters.Outcome{}, err
}

func (a *attempt) run(ctx context.Context) error {
	a.verdict = verdict{status: statusAllowed, used: make([]counters.Amount, len(a.whole.charges))}
	for i := range a.stages {
		if err := a.runStage(ctx, i); a.status == statusAbandoned {
			if err = a.undo(ctx); a.status == statusCommitted {
				return nil
			}
			return cmp.Or(err, errOvertaken)
		} else if err != nil && a.status != statusAllowed {
			break // the call is decided, whatever this slot would have said
		} else if err != nil {
			// After an unclear failure a request's stages stay, for its retry to finish.
			if a.whole.record == nil || errors.Is(err, counters.ErrUnreadable) || errors.Is(err, counters.ErrOverloaded) {
				_ = a.undo(ctx)
			}
			return err
		}
	}
	if a.status != statusAllowed {
		_ = a.undo(ctx) // at worst the stages are held for a window
	} else if a.held > 0 && a.whole.record != nil {
		return a.commit(ctx)
	}
	return nil
}

// runStage only looks once the call is decided, to learn the usage and the longest wait.
func (a *attempt) runStage(ctx context.Context, i int) error {
	st := a.stages[i]
	j := newJob()
	j.ctx, j.charges, j.dryRun, j.record = ctx, st.charges, a.whole.dryRun || a.status != statusAllowed, a.recordFor(i)
	if t := a.whole.ticket; t != nil && i == 0 {
		j.ticket = new(*t)
		j.ticket.takenBy = a.number
	}
	got, err := a.net.do(j)
	if err != nil {
		return err
	}
	a.approval = cmp.Or(a.approval, got.approval)
	for k, index := range st.indexes {
		a.used[index] = got.used[k]
	}
	switch got.status {
	case statusAllowed, statusPending, statusAbandoned:
		if got.status != statusAllowed {
			a.number = got.attempt
		}
		if !j.dryRun {
			if a.held++; got.status == statusAbandoned {
				a.status = statusAbandoned
			}
		}
	case statusLimited:
		blocker := st.indexes[got.blocker]
		longest := got.wait > a.wait || got.wait == a.wait && blocker < a.blocker // a tie ends as on one node
		if (a.status == statusAllowed || a.status == statusLimited) && longest {
			a.status, a.blocker, a.wait = statusLimited, blocker, got.wait
		}
	default:
		a.status = got.status
	}
	return nil
}

func (a *attempt) recordFor(i int) *record {
	r := record{key: attemptKey(a.stages[i].owner, a.number), state: pending, ttl: undoTTL, attempt: a.number}
	switch request := a.whole.record; {
	case request != nil && i == 0:
		r.key, r.ttl, r.digest, r.stages = request.key, request.ttl, request.digest, a.owners(1, len(a.stages))
	case request != nil:
		r.ttl = request.ttl
	case i == len(a.stages)-1:
		return nil // nothing can refuse after it
	}
	return &r
}

func (a *attempt) owners(from, to int) []string {
	var owners []string
	for _, st := range a.stages[from:to] {
		owners = append(owners, st.owner)
	}
	return owners
}

func (a *attempt) commit(ctx context.Context) error {
	key, number := a.whole.record.key, a.number
	was, err := detached(ctx, a.net, func(ctx context.Context) (state, error) {
		was, _, err := a.store.settle(ctx, a.net, commit, key, &storedRecord{attempt: number})
		return was, err
	})
	switch {
	case err != nil || was == pending:
		return err
	case was == committed:
		a.status = statusCommitted
		return nil
	default:
		return cmp.Or(a.undo(ctx), errOvertaken)
	}
}

// settleApproval may fail: an approval that stays taken soon counts as used.
func (a *attempt) settleApproval(ctx context.Context, act approvalAction) {
	if t, number := a.whole.ticket, a.number; t != nil {
		_, _ = detached(ctx, a.net, func(ctx context.Context) (approvalOutcome, error) {
			outcome, _, err := a.store.onApproval(ctx, a.net, t, act, number, 0, nil)
			return outcome, err
		})
	}
}

// undo takes the charged stages back, unless a concurrent repeat has committed them.
func (a *attempt) undo(ctx context.Context) error {
	if a.held == 0 {
		return nil
	}
	request, number, owners := a.whole.record, a.number, a.owners(0, a.held)
	if request != nil {
		owners = a.owners(1, len(a.stages)) // an earlier try may have come further
	}
	was, err := detached(ctx, a.net, func(ctx context.Context) (was state, err error) {
		if request != nil {
			return a.store.abortRequest(ctx, a.net, request.key, number, owners)
		}
		_, err = a.store.abortStages(ctx, a.net, owners, number)
		return was, err
	})
	if was == committed {
		a.status, a.blocker, a.wait = statusCommitted, 0, 0
	} else if err == nil {
		if was != refunded {
			a.settleApproval(ctx, giveApprovalBack)
		}
		for _, st := range a.stages[:a.held] {
			for k, index := range st.indexes {
				a.used[index] = max(a.used[index]-st.charges[k].cost, 0)
			}
		}
	}
	return err
}
