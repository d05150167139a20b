package crossslot

import (
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

var seed = maphash.MakeSeed()

// room remembers which shared keys were far from refusing a call in the last second or two. A look at those
// would cost a round trip and prevent nothing. It decides no call, so a collision only costs a look.
type room [1024]atomic.Uint64

// place returns where a key is remembered, and the mark for having room in this second.
func (r *room) place(op scripts.Op) (*atomic.Uint64, uint64) {
	hash := maphash.String(seed, op.Key())
	return &r[hash%uint64(len(r))], hash + uint64(time.Now().Unix())
}

func (r *room) note(s *stage) {
	if !s.slot.IsShared() {
		return
	}
	for _, op := range s.ops {
		place, mark := r.place(op)
		if roomy, ok := op.(scripts.Roomy); !ok || !roomy.Roomy() {
			mark = 0
		}
		place.Store(mark)
	}
}

func (r *room) ample(stages []*stage) bool {
	for _, s := range stages {
		for _, op := range s.ops {
			if place, mark := r.place(op); mark-place.Load() > 1 {
				return false
			}
		}
	}
	return true
}
