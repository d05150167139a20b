package crossslot

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

var seed = maphash.MakeSeed()

// room remembers, by their hashes, the shared keys that were last seen close to refusing a call. A look at a large
// limit that is not among them would cost a round trip and prevent nothing. It decides no call: what it does not
// know costs one wave of calls a hold.
type room [4096]atomic.Uint64

func (r *room) place(op scripts.Op) (*atomic.Uint64, uint64) {
	hash := maphash.String(seed, op.Key())
	return &r[hash%uint64(len(r))], hash
}

func (r *room) note(s *stage) {
	for _, op := range s.ops {
		place, hash := r.place(op)
		if isRoomy(op) {
			place.CompareAndSwap(hash, 0)
		} else if s.slot.IsShared() {
			place.Store(hash)
		}
	}
}

func (r *room) ample(stages []*stage) bool {
	for _, s := range stages {
		for _, op := range s.ops {
			if place, hash := r.place(op); !isRoomy(op) || place.Load() == hash {
				return false
			}
		}
	}
	return true
}

func isRoomy(op scripts.Op) bool {
	roomy, ok := op.(scripts.Roomy)
	return ok && roomy.Roomy()
}
