package batch

import (
	"testing"
	"time"
)

func TestAWaitBehindAWorkingRedisIsOverload(t *testing.T) {
	var n node
	start := time.Now().Add(-time.Hour)
	for answeredAfter, want := range map[time.Duration]bool{-time.Minute: false, time.Minute: false, 59 * time.Minute: true} {
		n.answeredAt.Store(new(start.Add(answeredAfter)))
		if n.busySince(start) != want {
			t.Errorf("last answer %v into the wait: got %t", answeredAfter, !want)
		}
	}
}
