package admission

import (
	"errors"
	"testing"
	"testing/synctest"
)

func TestAGrantThatKeepsItsMessagesLeavesRoomForOthers(t *testing.T) {
	for _, declared := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			b := New()
			var leases []Lease
			keep := func(grant string, size int) error {
				body := Body{Reader: sized(size), Size: -1, Grant: grant, Kept: true}
				if declared {
					body.Size = int64(size)
				}
				data, lease, err := b.Read(t.Context(), body)
				if err == nil && len(data) != size {
					t.Errorf("got %d bytes of %d", len(data), size)
				}
				leases = append(leases, lease)
				return err
			}
			var err error
			for err == nil {
				err = keep("greedy", 3<<20)
			}
			if kept := len(leases) - 1; !errors.Is(err, ErrShare) || kept < 6 || kept > 8 {
				t.Errorf("got %v after %d messages", err, kept)
			}
			if err := errors.Join(keep("greedy", Small), keep("quiet", maxLarge)); err != nil {
				t.Error(err)
			}
			for _, lease := range leases {
				lease.Release()
			}
			if len(b.keepers.grants) > 0 || !b.large.room.TryAcquire(largeRoom) {
				t.Error("some room was not given back")
			}
		})
	}
}
