// Package kv is the transactional key-value store under the embedded store.
package kv

import (
	"context"
	"iter"
	"reflect"
	"sync"
	"time"
)

// Micros is a time since the Unix epoch, or a span, at the precision of Redis's clock.
type Micros int64

// Value points to a struct whose fields are exported, so that a backend can serialise it.
// A backend may instead keep the pointer: use a value only in its transaction, and Put it after a change.
type Value interface{ Expiry() Micros }

// Schema describes a table to a backend.
type Schema struct {
	Type    reflect.Type // of its values
	Ordered bool         // whether it is ever scanned
}

// Backend runs one serialisable transaction at a time. After a failure it finds nothing, and End
// returns the error. Reads may find values that have expired.
type Backend interface {
	Begin(ctx context.Context, write bool)
	Get(schema *Schema, key []byte) Value // nil if there is none
	Put(schema *Schema, key []byte, value Value)
	Delete(key []byte)
	// Scan yields in order the keys that have the prefix and are not before from.
	Scan(schema *Schema, prefix, from string) iter.Seq2[string, Value]
	// HasMore reports whether Scan would yield more than n keys, in far less time.
	HasMore(n int, prefix, from string) bool
	// Expire frees a bounded number of expired values.
	Expire(now Micros)
	End(commit bool) error
}

// DB gives its callers turns at a backend.
type DB struct {
	mu sync.Mutex
	tx Tx
}

// New returns a DB whose values expire by the clock.
func New(backend Backend, clock func() time.Time) *DB {
	return &DB{tx: Tx{backend: backend, clock: clock}}
}

// View runs a transaction that only reads. After an error, what it found means nothing.
func (db *DB) View(ctx context.Context, run func(*Tx)) error { return db.transact(ctx, false, run) }

// Update is View for a transaction that may write.
func (db *DB) Update(ctx context.Context, run func(*Tx)) error { return db.transact(ctx, true, run) }

func (db *DB) transact(ctx context.Context, write bool, run func(*Tx)) (err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	tx, finished := &db.tx, false
	tx.now, tx.keys = time.Time{}, tx.buffer[:0]
	tx.backend.Begin(ctx, write)
	defer func() { err = tx.backend.End(finished) }()
	if write {
		tx.backend.Expire(tx.Now())
	}
	run(tx)
	finished = true
	return nil
}

// Tx is a transaction.
type Tx struct {
	backend Backend
	clock   func() time.Time
	now     time.Time
	keys    []byte        // of its rows
	buffer  [8 << 10]byte // saves allocating them
}

// Time returns the transaction's time, which stands still. The clock is read only if it is needed.
func (tx *Tx) Time() time.Time {
	if tx.now.IsZero() {
		tx.now = tx.clock()
	}
	return tx.now
}

// Now returns Time in microseconds.
func (tx *Tx) Now() Micros { return Micros(tx.Time().UnixMicro()) }
