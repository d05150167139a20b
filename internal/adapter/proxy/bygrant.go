package proxy

import (
	"crypto/sha256"
	"slices"
	"sync"
)

// byGrant is a short list for each grant, oldest first. Its callers hold the lock.
type byGrant[T any] struct {
	sync.Mutex
	lists map[string][]T
}

// add returns what it drops to keep the grant's list within a length.
func (all *byGrant[T]) add(grant string, item T, most int) (dropped []T) {
	if all.lists == nil {
		all.lists = map[string][]T{}
	}
	own := all.lists[grant]
	if len(own) == most {
		dropped = append(dropped, own[0])
		own = slices.Delete(own, 0, 1)
	}
	all.lists[grant] = append(own, item)
	return dropped
}

// take removes the newest item that matches. Without one, it returns the zero value.
func (all *byGrant[T]) take(grant string, matches func(T) bool) (none T) {
	own := all.lists[grant]
	for i, item := range slices.Backward(own) {
		if matches(item) {
			all.lists[grant] = slices.Delete(own, i, i+1)
			if len(own) == 1 {
				delete(all.lists, grant)
			}
			return item
		}
	}
	return none
}

// sessionKey is a hash, since the client chooses how long its session's id is.
type sessionKey [sha256.Size]byte

func keyOf(session string) sessionKey { return sha256.Sum256([]byte(session)) }
