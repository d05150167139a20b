package redisstore

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/tollgate/tollgate/counters"
)

// The codes of charge.lua.
const (
	flagDryRun = 1

	statusAllowed    = 1
	statusLimited    = 2
	statusUnreadable = 3
)

var errBadReply = errors.New("the script's reply has the wrong shape")

// job is a call on its way through a lane. It shares no memory with its caller, who may stop waiting.
type job struct {
	ctx     context.Context
	charges []charge
	flags   byte

	done    chan struct{}
	outcome counters.Outcome
	err     error
}

type charge struct {
	key       string
	cost, max counters.Amount
	window    time.Duration
}

func (j *job) finish(err error) {
	j.err = err
	close(j.done)
}

// batch is one run of charge.lua.
type batch struct {
	jobs  []*job
	keys  []string
	index map[string]uint16 // into keys, from 1 as in Lua
	input []byte
}

func newBatch(c clock) *batch { return &batch{index: map[string]uint16{}, input: c.newInput()} }

func (b *batch) add(j *job) {
	b.jobs = append(b.jobs, j)
	b.input = append(b.input, j.flags, byte(len(j.charges)))
	for _, c := range j.charges {
		k, ok := b.index[c.key]
		if !ok {
			b.keys = append(b.keys, c.key)
			k = uint16(len(b.keys))
			b.index[c.key] = k
		}
		b.input = binary.LittleEndian.AppendUint16(b.input, k)
		b.input = appendNumbers(b.input, int64(c.cost), int64(c.max), c.window.Microseconds())
	}
}

// finish hands each job its part of the reply, or the error.
func (b *batch) finish(reply []int64, err error) {
	for _, j := range b.jobs {
		size := 3 + len(j.charges)
		if err == nil && len(reply) < size {
			err = errBadReply
		}
		if err != nil {
			j.finish(err)
			continue
		}
		j.finish(j.decode(reply[:size]))
		reply = reply[size:]
	}
}

func (j *job) decode(reply []int64) error {
	status, blocker, wait := reply[0], int(reply[1]), reply[2]
	j.outcome.Used = make([]counters.Amount, len(j.charges))
	for i, used := range reply[3:] {
		j.outcome.Used[i] = counters.Amount(used)
	}
	switch status {
	case statusAllowed:
		j.outcome.Status = counters.Allowed
	case statusLimited:
		j.outcome.Status, j.outcome.Blocker, j.outcome.Wait = counters.Limited, blocker, time.Duration(wait)*time.Microsecond
		if wait < 0 {
			j.outcome.Wait = counters.Never
		}
	case statusUnreadable:
		return fmt.Errorf("key %q holds a value in a format that this release does not know", j.charges[blocker].key)
	default:
		return errBadReply
	}
	return nil
}
