package filestore

import (
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/tollgate/tollgate/counters/internal/kv"
)

// backend is a kv.Backend in the file.
type backend struct {
	*conn
	path string
	// swept is false during Open, which spares itself a checkpoint that would gain little.
	swept bool
}

// named says which file an error is about.
func named(path string, err error) error {
	if err != nil {
		return fmt.Errorf("state file %s: %w", path, err)
	}
	return nil
}

func (b *backend) Begin(write bool) error {
	if write {
		b.exec("BEGIN IMMEDIATE")
	} else {
		b.exec("BEGIN")
	}
	// A newer release may have taken the file over. Reading also takes the snapshot, so that nothing later is busy.
	b.checkVersion()
	return named(b.path, b.finish())
}

func (b *backend) End(commit bool) error {
	if commit {
		b.exec("COMMIT")
	} else {
		b.exec("ROLLBACK")
	}
	return named(b.path, b.finish())
}

// find yields the values whose rows meet a condition.
func (b *backend) find(schema *kv.Schema, condition string, args ...any) iter.Seq2[string, kv.Value] {
	return func(yield func(string, kv.Value) bool) {
		b.eachRow(func(r row) bool {
			value, err := r.decode(schema)
			return b.note(err) && yield(string(r.key), value)
		}, condition, args...)
	}
}

func (b *backend) Get(schema *kv.Schema, key []byte) kv.Value {
	for _, value := range b.find(schema, "key = ?", key) {
		return value
	}
	return nil
}

func (b *backend) Put(_ *kv.Schema, key []byte, value kv.Value) {
	r, err := encode(key, value)
	b.note(err)
	b.exec("INSERT INTO state ("+columns+") VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE "+
		"SET expires = excluded.expires, checksum = excluded.checksum, value = excluded.value", r.key, r.expires, r.checksum, r.value)
}

func (b *backend) Delete(key []byte) { b.exec("DELETE FROM state WHERE key = ?", key) }

func (b *backend) Scan(schema *kv.Schema, prefix, from string) iter.Seq2[string, kv.Value] {
	return b.find(schema, "key >= ? AND key < ? ORDER BY key", []byte(max(prefix, from)), after(prefix))
}

// tallyFrom is the number of keys from which counting them takes about as long as the rest of a call.
const tallyFrom = 500

func (b *backend) HasMore(n int, prefix, from string) bool {
	const count = "SELECT count(*) FROM state WHERE key >= ?1 AND key < ?2"
	start := []byte(prefix)
	size := ask[int64](b.conn, "SELECT coalesce((SELECT size FROM tally WHERE prefix = ?1), ("+count+"))", start, after(prefix))
	if size >= tallyFrom {
		b.exec("INSERT OR IGNORE INTO tally VALUES (?, ?)", start, size)
	}
	return size > int64(n) && size-ask[int64](b.conn, count, start, []byte(from)) > int64(n)
}

// after returns the first key past all that have the prefix, which starts with a table's name.
func after(prefix string) []byte {
	for strings.HasSuffix(prefix, "\xff") {
		prefix = prefix[:len(prefix)-1]
	}
	end := []byte(prefix)
	end[len(end)-1]++
	return end
}

const lapsed = "SELECT rowid FROM state WHERE expires <= ?"

func (b *backend) Expire(now kv.Micros) { b.expire(now) }

// expire reports whether it may have left some. It looks first, which costs far less than deleting nothing.
func (b *backend) expire(now kv.Micros) (more bool) {
	return ask[int64](b.conn, "SELECT EXISTS ("+lapsed+")", int64(now)) == 1 &&
		b.exec("DELETE FROM state WHERE rowid IN ("+lapsed+" LIMIT ?)", int64(now), kv.ExpireBatch) == kv.ExpireBatch
}

// sweep frees lapsed values in a transaction of its own, and reports whether it ran out of time.
func (b *backend) sweep(now kv.Micros, limit time.Duration) (more bool, err error) {
	if err := b.Begin(true); err != nil {
		return false, err
	}
	batches := 0
	for start := time.Now(); !more && b.expire(now); batches++ {
		more = time.Since(start) > limit/2 // the commit takes the rest, to move pages into the gaps
	}
	b.exec("COMMIT")
	if !more && (batches > 0 || b.swept) {
		// The file gives up its free pages only at a checkpoint. Readers can hold this one off, and then a later one does it.
		b.exec("PRAGMA wal_checkpoint(TRUNCATE)")
	}
	b.swept = true
	return more, b.finish()
}
