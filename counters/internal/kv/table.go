package kv

import (
	"encoding/binary"
	"reflect"
)

// Table holds values of one type, under keys that start with its name.
type Table[V Value] struct {
	name   string
	schema Schema
}

// NewTable declares a table. Only an ordered one can be listed.
func NewTable[V Value](name string, ordered bool) *Table[V] {
	return &Table[V]{name + ":", Schema{reflect.TypeFor[V](), ordered}}
}

// Row is the place of one value in a transaction.
type Row[V Value] struct {
	table *Table[V]
	tx    *Tx
	key   []byte
}

// Row returns the row whose key has these parts. Each but the last follows its length, so that parts
// cannot run together and keys of one part sort as text.
func (t *Table[V]) Row(tx *Tx, parts ...string) Row[V] {
	start, keys := len(tx.keys), tx.keys
	keys = append(keys, t.name...)
	for i, part := range parts {
		if i < len(parts)-1 {
			keys = binary.AppendUvarint(keys, uint64(len(part)))
		}
		if part != "" { // as many are, and copying nothing still costs a call
			keys = append(keys, part...)
		}
	}
	tx.keys = keys
	return Row[V]{t, tx, keys[start:]}
}

// Key returns the row's key, which is valid until the transaction ends.
func (r Row[V]) Key() []byte { return r.key }

// HasMore reports whether more than n keys start with the row's, from one such row on. Their values may have expired.
func (r Row[V]) HasMore(n int, from Row[V]) bool {
	return r.tx.backend.HasMore(n, string(r.key), string(from.key))
}

// Get returns the value, unless there is none or it has expired.
func (r Row[V]) Get() (V, bool) {
	value, ok := r.tx.backend.Get(&r.table.schema, r.key).(V)
	return value, ok && value.Expiry() > r.tx.Now()
}

// Put sets the value.
func (r Row[V]) Put(value V) { r.tx.backend.Put(&r.table.schema, r.key, value) }

// Delete removes the value.
func (r Row[V]) Delete() { r.tx.backend.Delete(r.key) }

// List returns a page of the live values that match and whose keys start with the row's. A cursor is
// a key without the table's name: the page starts after one, and next is empty if no page follows.
func (r Row[V]) List(after string, size int, match func(V) bool) (page []V, next string) {
	var last string
	for key, found := range r.tx.backend.Scan(&r.table.schema, string(r.key), r.table.name+after+"\x00") {
		value, ok := found.(V)
		if !ok || value.Expiry() <= r.tx.Now() || !match(value) {
			continue
		}
		if len(page) == max(size, 1) {
			return page, last[len(r.table.name):]
		}
		page, last = append(page, value), key
	}
	return page, ""
}
