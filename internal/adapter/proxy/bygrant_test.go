package proxy

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheIdlestGrantMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all byGrant[int]
		var dropped []int
		for i := range maxGrants + 2 {
			time.Sleep(time.Second)
			all.add("busy", i, 1)
			dropped = append(dropped, all.add(strconv.Itoa(i), i, 1)...)
		}
		if len(all.lists) != maxGrants || len(all.added) != maxGrants || !slices.Equal(dropped, []int{0, 1, 2}) {
			t.Errorf("%d grants are kept, and %v were dropped", len(all.lists), dropped)
		}
	})
}
