package redisstore

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
)

// state and action are the codes of record.lua and settle.lua.
type (
	state  byte
	action byte
)

const (
	absent state = iota
	pending
	committed
	refunded
	abandoned // its own charges are undone, and those of its other stages may not be yet
)

const (
	commit  = action(committed)
	refund  = action(refunded)
	abandon = action(abandoned)
	abort   = action(5)
)

// nameEnd follows each name in a record. Keys hold no control characters.
const nameEnd = "\n"

// record is what a job leaves behind if it is allowed.
type record struct {
	key     string
	state   state
	ttl     time.Duration
	attempt int64
	digest  [16]byte
	stages  []string // the owners of the call's other slots
}

func (r *record) appendInput(b []byte, charges []charge) []byte {
	b = append(appendNumbers(append(b, byte(r.state)), r.ttl.Microseconds(), r.attempt), r.digest[:]...)
	length := len(b)
	b = append(b, 0, 0, 0, 0)
	for _, c := range charges {
		b = append(append(b, c.key...), nameEnd...)
	}
	for _, owner := range r.stages {
		b = append(append(b, owner...), nameEnd...)
	}
	binary.LittleEndian.PutUint32(b[length:], uint32(len(b)-length-4))
	return b
}

// storedRecord is the part of a record, as drawn in record.lua, that says which keys to declare.
type storedRecord struct {
	attempt          int64
	counters, stages []string
}

// readRecord returns nil if there is none.
func (n *network) readRecord(ctx context.Context, key string) (*storedRecord, error) {
	const version, attemptAt, header, receipt = 1, 10, 35, 24
	value, err := n.client.Get(ctx, key).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	} else if err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
		return nil, err
	}
	if len(value) >= header && value[0] == version && pending <= state(value[1]) && state(value[1]) <= abandoned {
		count := int(value[header-1])
		names := strings.Split(string(value[min(header+count*receipt, len(value)):]), nameEnd)
		if names = names[:len(names)-1]; len(names) >= count {
			return &storedRecord{readNumber(value[attemptAt:]), names[:count], names[count:]}, nil
		}
	}
	return nil, fmt.Errorf("key %q: %w", key, counters.ErrUnreadable)
}

// settle runs settle.lua, and returns the state that it found and whether a charge came back.
func (s *Store) settle(ctx context.Context, n *network, act action, key string, r *storedRecord) (state, bool, error) {
	input := appendNumbers(append(s.clock.newInput(), byte(act)), r.attempt)
	for _, name := range r.counters {
		counter, ok := s.keys.parseCounter(name)
		if !ok {
			return absent, false, fmt.Errorf("key %q: %w", key, counters.ErrUnreadable)
		}
		input = appendNumbers(input, counter.Window.Microseconds())
	}
	reply, err := settleScript.run(ctx, n.client, append([]string{key}, r.counters...), input).Int64Slice()
	if err != nil || len(reply) != 2 {
		return absent, false, cmp.Or(err, errBadReply)
	}
	return state(reply[0]), reply[1] > 0, nil
}

// abortRequest takes back all of a request's attempt unless it is committed, and returns the state that
// it had. The record goes last, so that whoever finds it can finish the job.
func (s *Store) abortRequest(ctx context.Context, n *network, key string, attempt int64, owners []string) (was state, err error) {
	r, err := n.readRecord(ctx, key)
	if err != nil {
		return absent, err
	}
	ours := r != nil && r.attempt == attempt
	if ours {
		if was, _, err = s.settle(ctx, n, abandon, key, r); err != nil || was == committed {
			return was, err
		}
		owners = slices.Compact(slices.Sorted(slices.Values(slices.Concat(owners, r.stages))))
	}
	if _, err = s.abortStages(ctx, n, owners, attempt); ours && err == nil {
		_, _, err = s.settle(ctx, n, abort, key, r)
	}
	return was, err
}

// abortStages takes back what an attempt was charged in other slots.
func (s *Store) abortStages(ctx context.Context, n *network, owners []string, attempt int64) (returned bool, err error) {
	for _, owner := range owners {
		key, some := attemptKey(owner, attempt), false
		r, stageErr := n.readRecord(ctx, key)
		if r != nil {
			_, some, stageErr = s.settle(ctx, n, abort, key, r)
		}
		returned, err = returned || some, errors.Join(err, stageErr)
	}
	return returned, err
}

// Refund implements counters.Store. After an error it is safe to repeat.
func (s *Store) Refund(ctx context.Context, request counters.RequestKey) (bool, error) {
	n, err := s.network(ctx)
	if err != nil {
		return false, err
	}
	key := s.keys.request(request)
	return detached(ctx, n, func(ctx context.Context) (bool, error) {
		r, err := n.readRecord(ctx, key)
		if r == nil {
			return false, err
		}
		was, own, err := s.settle(ctx, n, refund, key, r)
		if was == absent {
			return false, err
		}
		shared, err := s.abortStages(ctx, n, r.stages, r.attempt)
		return own || shared, err
	})
}
