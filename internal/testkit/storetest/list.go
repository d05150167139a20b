package storetest

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/tollgate/tollgate/counters"
)

var listCases = []testCase{
	filtersSelectWholeParts,
	pagesOfAnySizeHoldEachCounterOnce,
	changesBetweenPagesHideNoCounter,
	idleCountersAreNotListed,
	badCursorsAreRefused,
}

func filtersSelectWholeParts(f *fixture) {
	const w = time.Minute
	keys := []counters.Key{
		0: grantKey("a", "calls", w),
		1: grantKey("a", "spend", w),
		2: grantKey("ab", "calls", w),
		3: {Scope: counters.ScopeSession, Policy: "q", Grant: "a", Session: "s", Name: "calls", Window: w},
		4: {Scope: counters.ScopePolicy, Policy: "q", Name: "spend", Window: w},
		5: {Scope: counters.ScopeServer, Server: "a", Name: "calls", Window: w},
		6: globalKey("calls", w),
		7: {Scope: counters.ScopeTenant, Tenant: "a", Name: "calls", Window: w},
		8: {Scope: counters.ScopeTenant, Tenant: "a", Grant: "c", By: "grant=c", Name: "calls", Window: w},
	}
	all := f.expectApart(keys...)
	for filter, indexes := range map[counters.Filter][]int{
		{Grant: "a"}:                {0, 1, 3},
		{Grant: "a", Name: "calls"}: {0, 3},
		{Grant: "a", Policy: "q"}:   {3},
		{Policy: "q"}:               {3, 4},
		{Session: "s"}:              {3},
		{Server: "a"}:               {5},
		{Tenant: "a"}:               {7, 8},
		{Shared: true}:              {4, 5, 6, 7},
		{Name: "spend"}:             {1, 4},
		{Name: "call"}:              nil,
		{Grant: "a*"}:               nil,
		{Grant: "ab", Session: "s"}: nil,
	} {
		want := usages{}
		for _, i := range indexes {
			want[keys[i]] = all[keys[i]]
		}
		f.expectListed(filter, 2, want)
	}
}

func numberedKeys(name string, n int, window time.Duration) []counters.Key {
	keys := make([]counters.Key, n)
	for i := range keys {
		keys[i] = grantKey(strconv.Itoa(i), name, window)
	}
	return keys
}

func pagesOfAnySizeHoldEachCounterOnce(f *fixture) {
	want := f.expectApart(numberedKeys("calls", 40, time.Minute)...)
	for _, size := range []int{-1, 0, 1, 2, 3, 4, 5, 7, 20, 39, 40, 41, math.MaxInt} {
		f.expectListed(counters.Filter{}, size, want)
	}
}

// Resetting a filter's counters deletes each page before it asks for the next.
func changesBetweenPagesHideNoCounter(f *fixture) {
	unseen := f.expectApart(numberedKeys("old", 40, time.Minute)...)
	cursor := ""
	for _, added := range numberedKeys("new", 1000, time.Minute) {
		page, err := f.store().List(f.Context(), counters.Filter{Name: "old"}, cursor, 3)
		if err != nil {
			f.Fatal(err)
		}
		for _, c := range page.Counters {
			delete(unseen, c.Key)
			f.reset(c.Key)
		}
		f.admits(1, 1, limit(added, 1))
		cursor = page.Next
		if cursor == "" {
			break
		}
	}
	if len(unseen) > 0 || cursor != "" {
		f.Fatalf("the listing stopped at cursor %q and missed %v", cursor, unseen)
	}
}

func idleCountersAreNotListed(f *fixture) {
	f.holds(nil)
	f.expectApart(numberedKeys("brief", 10, time.Second)...)
	c := limit(grantKey("a", "calls", time.Minute), 5)
	f.admits(2, 2, c)
	f.clock.Advance(time.Second)
	f.expectListed(counters.Filter{}, 1, usages{c.Key: 2 * one})

	f.admits(1, 1, c)
	f.clock.Advance(59*time.Second - tick)
	f.holds(usages{c.Key: 3 * one})
	f.clock.Advance(tick)
	f.holds(usages{c.Key: one})
	f.clock.Advance(time.Second)
	f.holds(nil)
}

func badCursorsAreRefused(f *fixture) {
	for _, cursor := range []string{"nonsense", "-1", " ", "\xff", "99999999999999999999999"} {
		if _, err := f.store().List(f.Context(), counters.Filter{}, cursor, 10); !errors.Is(err, counters.ErrBadCursor) {
			f.Errorf("cursor %q: got error %v, want ErrBadCursor", cursor, err)
		}
	}
}
