package redisstore

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tollgate/tollgate/counters"
)

// status is decide.lua's answer to a call.
type status int64

const (
	statusAllowed status = iota + 1
	statusLimited
	statusUnreadable
	statusReused
	statusPending
	statusCommitted
	statusRefunded
	statusAbandoned
	statusHeld
)

var (
	errBadReply = errors.New("the script's reply has the wrong shape")

	outcomes = map[status]counters.Status{
		statusAllowed: counters.Allowed, statusLimited: counters.Limited, statusReused: counters.Reused,
		statusCommitted: counters.Replayed, statusRefunded: counters.Refunded, statusHeld: counters.Held,
	}
)

// job is a call, or on a cluster one slot's part of it. It shares no memory with its caller, who may
// stop waiting.
type job struct {
	patience
	charges []charge
	few     [2]charge // spares most calls an allocation
	record  *record
	ticket  *ticket
	dryRun  bool

	// One of these is set when the call is started.
	refusal error
	stages  []stage
	lane    *lane

	queuedAt time.Time
	done     chan struct{}
	verdict
	err error
}

type charge struct {
	key       string
	cost, max counters.Amount
	window    time.Duration
}

type verdict struct {
	status   status
	used     []counters.Amount
	blocker  int
	wait     time.Duration
	attempt  int64  // of the record that was found
	approval string // the id of the one that was used
}

func (a *verdict) outcome() (counters.Outcome, error) {
	known, ok := outcomes[a.status]
	if !ok {
		return counters.Outcome{}, errors.New("the request is still pending in another slot")
	}
	outcome := counters.Outcome{Status: known, Used: a.used, Blocker: a.blocker, Wait: a.wait}
	if known == counters.Allowed {
		outcome.UsedApproval = a.approval
	}
	return outcome, nil
}

// firstKey stands for all of the job's keys when it is routed.
func (j *job) firstKey() string {
	if j.record != nil {
		return j.record.key
	}
	if j.ticket != nil {
		return j.ticket.states
	}
	return j.charges[0].key
}

func (j *job) spansSlots() bool {
	owner := ownerOf(j.firstKey())
	return j.ticket != nil && !strings.HasPrefix(j.ticket.states, owner) ||
		slices.ContainsFunc(j.charges, func(c charge) bool { return !strings.HasPrefix(c.key, owner) })
}

// spareJobs holds only jobs that were answered, and so are no longer in a lane.
var spareJobs = sync.Pool{New: func() any { return newJob() }}

func newJob() *job { return &job{done: make(chan struct{}, 1)} }

func (j *job) recycle() {
	*j = job{done: j.done}
	spareJobs.Put(j)
}

func (j *job) finish(err error) {
	j.err = err
	j.done <- struct{}{}
}

func (j *job) decode(reply [3]int64) error {
	j.status = status(reply[0])
	switch j.status {
	case statusHeld:
	case statusAllowed:
		if j.ticket != nil && !j.dryRun {
			j.approval = j.ticket.id(reply[2])
		}
	case statusLimited:
		if j.blocker, j.wait = int(reply[1]), time.Duration(reply[2])*time.Microsecond; j.wait < 0 {
			j.wait = counters.Never
		}
	case statusUnreadable:
		key := j.firstKey()
		if i := int(reply[1]); i < len(j.charges) {
			key = j.charges[i].key
		}
		key, _, _ = strings.Cut(key, ":by=") // arguments stay out of logs
		return fmt.Errorf("key %q: %w", key, counters.ErrUnreadable)
	case statusReused, statusPending, statusCommitted, statusRefunded, statusAbandoned:
		j.attempt = reply[2]
	default:
		return errBadReply
	}
	return nil
}
