package scripts

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/keys"
)

// State says how far a recorded call has come.
type State byte

// The states of record.lua.
const (
	Absent State = iota
	Pending
	Committed
	Refunded
	Abandoned // its own charges are undone, and those of its other slots may not be yet
)

// nameEnd follows each name in a record. Keys hold no control characters.
const nameEnd = "\n"

// Record lets a call pass only if it has left no record yet, and then leaves one.
type Record struct {
	Name   string
	TTL    time.Duration
	Digest [16]byte
	Slots  []keys.Slot // the call's others

	Found StoredRecord
}

// StoredRecord is a record as drawn in record.lua.
type StoredRecord struct {
	State   State
	Attempt int64
	Digest  [16]byte
	Slots   []keys.Slot

	counters []string
}

// Key implements Op.
func (r *Record) Key() string { return r.Name }

// Unfinished reports whether an earlier try of the same call stopped between slots.
func (r *Record) Unfinished() bool {
	return r.Found.Digest == r.Digest && (r.Found.State == Pending || r.Found.State == Abandoned)
}

// Report implements Op. An earlier record overrules every other operation.
func (r *Record) Report(o *counters.Outcome, _ bool) {
	switch {
	case r.Found.State == Absent || r.Unfinished():
	case r.Found.Digest != r.Digest:
		*o = counters.Outcome{Status: counters.Reused, Used: o.Used}
	case r.Found.State == Committed:
		*o = counters.Outcome{Status: counters.Replayed, Used: o.Used}
	default:
		*o = counters.Outcome{Status: counters.Refunded, Used: o.Used}
	}
}

func (r *Record) encode(b *Batch, call *Call) {
	in := append(b.calls.name("record").index(b.declare(r.Name)).numbers(r.TTL.Microseconds()), r.Digest[:]...).text("")
	start := len(in)
	for _, op := range call.Ops {
		if c, ok := op.(*Charge); ok {
			in = append(append(in, c.Counter...), nameEnd...)
		}
	}
	for _, slot := range r.Slots {
		in = append(append(in, slot...), nameEnd...)
	}
	binary.LittleEndian.PutUint32(in[start-4:], uint32(len(in)-start))
	b.calls = in
}

func (r *Record) decode(a answer, _ *Call) error {
	const attemptAt, digestAt, header, receipt = 10, 18, 35, 24
	r.Found = StoredRecord{}
	if a.value == "" {
		return nil
	}
	count := int(a.value[header-1])
	names := strings.Split(a.value[min(header+count*receipt, len(a.value)):], nameEnd)
	if len(names) <= count {
		return errUnreadable(r.Name)
	}
	r.Found = StoredRecord{State(a.value[1]), numberAt(a.value, attemptAt), [16]byte([]byte(a.value[digestAt:])), nil, names[:count]}
	for _, slot := range names[count : len(names)-1] {
		r.Found.Slots = append(r.Found.Slots, keys.Slot(slot))
	}
	return nil
}

// Undoable returns the operations that the record found holds receipts for, in their order.
func (r *Record) Undoable(space keys.Space) ([]Op, error) {
	var ops []Op
	for _, name := range r.Found.counters {
		counter, ok := space.ParseCounter(name)
		if !ok {
			return nil, errUnreadable(r.Name)
		}
		ops = append(ops, &Charge{Counter: name, Window: counter.Window})
	}
	return ops, nil
}
