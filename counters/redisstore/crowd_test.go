package redisstore

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyACrowdLingers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := make(chan *job, 1000)
		c := crowd{queue: queue}
		arrive := func(calls int) {
			for range calls {
				queue <- new(job)
			}
		}
		flush := func() (calls int, waited time.Duration) {
			start := time.Now()
			c.begin(start)
			for j := <-queue; j != nil; j = c.next(false) {
				calls++
			}
			return calls, time.Since(start)
		}
		expect := func(arrivals, wantCalls int, wantWait time.Duration) {
			t.Helper()
			arrive(arrivals)
			if calls, waited := flush(); calls != wantCalls || waited != wantWait {
				t.Fatalf("a flush took %d calls after %v, want %d after %v", calls, waited, wantCalls, wantWait)
			}
		}

		expect(1, 1, 0)
		expect(maxFlushJobs+1, maxFlushJobs, 0)
		expect(0, 1, 0) // one large batch is no crowd
		for range 50 {
			expect(30, 30, 0)
		}
		time.AfterFunc(maxLinger/4, func() { arrive(29) })
		expect(1, 30, maxLinger/4)
		expect(1, 1, maxLinger)
		expect(1, 1, maxLinger)
		expect(1, 1, 0)
		for range 50 {
			expect(30, 30, 0)
		}
		time.Sleep(2 * crowdMemory)
		expect(1, 1, 0)
	})
}
