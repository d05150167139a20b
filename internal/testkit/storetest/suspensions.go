package storetest

import (
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

var suspensionCases = []testCase{suspensionReachesEveryReplica, suspensionLastsExactlyItsDuration}

func (f *fixture) suspend(store counters.Store, request counters.SuspendRequest) {
	f.Helper()
	if _, err := store.Suspend(f.Context(), request); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) resume(store counters.Store, grant string, want bool) {
	f.Helper()
	if was, err := store.Resume(f.Context(), grant); was != want || err != nil {
		f.Fatalf("Resume(%q): got %t, %v", grant, was, err)
	}
}

func suspensionReachesEveryReplica(f *fixture) {
	first, last := f.replicas[0], f.replicas[len(f.replicas)-1]
	suspended := func(store counters.Store, grant string) bool {
		_, is := store.Suspended(f.Context(), grant)
		return is
	}
	if suspended(last, "revision") {
		f.Fatal("a grant starts out suspended")
	}
	request := counters.SuspendRequest{Grant: "revision", Reason: "looping", By: "on-call"}
	f.suspend(first, request)
	f.clock.Advance(1000 * day)
	for _, store := range f.replicas[:max(len(f.replicas)-1, 1)] { // these need no wait
		if all := store.Suspensions(f.Context()); len(all) != 1 || all[0].SuspendRequest != request || !all[0].Since.Equal(start) || suspended(store, "other") {
			f.Errorf("got %+v", all)
		}
	}
	testenv.Eventually(f, "the last replica knows", func() bool { return suspended(last, "revision") })

	f.resume(last, "revision", true)
	f.resume(last, "revision", false)
	testenv.Eventually(f, "the first replica knows", func() bool { return !suspended(first, "revision") })
}

func suspensionLastsExactlyItsDuration(f *fixture) {
	store := f.store()
	f.suspend(store, counters.SuspendRequest{Grant: "a"})
	f.suspend(store, counters.SuspendRequest{Grant: "a", Duration: time.Hour})
	f.clock.Advance(time.Hour - tick)
	if s, is := store.Suspended(f.Context(), "a"); !is || s.Remaining != tick {
		f.Errorf("got %+v, %t", s, is)
	}
	f.clock.Advance(tick)
	if s, is := store.Suspended(f.Context(), "a"); is || len(store.Suspensions(f.Context())) > 0 {
		f.Errorf("got %+v", s)
	}
	f.resume(store, "a", false)
	if _, err := store.Suspend(f.Context(), counters.SuspendRequest{Grant: "a", Duration: -1}); err == nil {
		f.Error("a negative duration was accepted")
	}
}
