package counters_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/internal/kv"
)

var errDiskFull = errors.New("the disk is full")

type failing struct{ kv.Backend }

func (failing) End(bool) error { return errDiskFull }

func TestCallIsNotAllowedUnlessCommitted(t *testing.T) {
	store := counters.NewEmbedded(kv.New(failing{kv.NewMemory()}, time.Now))
	if out, err := store.Charge(t.Context(), counters.Call{}); !errors.Is(err, errDiskFull) || out.Status != 0 {
		t.Errorf("got %+v and the error %v, want only the backend's error", out, err)
	}
}
