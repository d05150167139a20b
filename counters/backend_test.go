package counters_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"iter"
	"reflect"
	"testing"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/internal/kv"
	"github.com/tollgate/tollgate/internal/testkit/storetest"
)

// serialising shares no value with the store, as a backend outside the process would not. It thus
// loses a field that is not exported, and a change that is not Put.
type serialising struct {
	kv.Backend
	t       *testing.T
	write   bool
	buffer  bytes.Buffer
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func (s *serialising) copy(schema *kv.Schema, value kv.Value) kv.Value {
	if value == nil {
		return nil
	}
	copied, _ := reflect.New(schema.Type.Elem()).Interface().(kv.Value)
	if err := errors.Join(s.encoder.Encode(value), s.decoder.Decode(copied)); err != nil {
		s.t.Error(err)
	}
	return copied
}

func (s *serialising) Begin(_ context.Context, write bool) { s.write = write }

func (s *serialising) Get(schema *kv.Schema, key []byte) kv.Value {
	return s.copy(schema, s.Backend.Get(schema, key))
}

func (s *serialising) Put(schema *kv.Schema, key []byte, value kv.Value) {
	if !s.write {
		s.t.Errorf("a transaction that only reads put %q", key)
	}
	s.Backend.Put(schema, key, s.copy(schema, value))
}

func (s *serialising) Scan(schema *kv.Schema, prefix, from string) iter.Seq2[string, kv.Value] {
	return func(yield func(string, kv.Value) bool) {
		for key, value := range s.Backend.Scan(schema, prefix, from) {
			if !yield(key, s.copy(schema, value)) {
				return
			}
		}
	}
}

func TestConformanceWithSerialisedValues(t *testing.T) {
	storetest.Run(t, func(t *testing.T, now func() time.Time) []counters.Store {
		s := &serialising{Backend: kv.NewMemory(), t: t}
		s.encoder, s.decoder = gob.NewEncoder(&s.buffer), gob.NewDecoder(&s.buffer)
		return []counters.Store{counters.NewEmbedded(s, now)}
	}, storetest.Options{Seeds: 2})
}

var errDiskFull = errors.New("the disk is full")

type failing struct{ kv.Backend }

func (failing) End(bool) error { return errDiskFull }

func TestCallIsNotAllowedUnlessCommitted(t *testing.T) {
	store := counters.NewEmbedded(failing{kv.NewMemory()}, time.Now)
	if out, err := store.Charge(t.Context(), counters.Call{}); !errors.Is(err, errDiskFull) || out.Status != 0 {
		t.Errorf("got %+v and the error %v, want only the backend's error", out, err)
	}
}
