package redisstore

import (
	"testing"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
)

func TestAHistoryThatCannotBeTrimmedStopsGrowing(t *testing.T) {
	t.Parallel()
	const fits, size = 3, 100
	for _, denied := range []string{"-xtrim", "-xlen", "-xrange"} {
		server := redistest.Start(t)
		s := open(t, server.URL(), Options{})
		check(t, server.Client.Do(t.Context(), "acl", "setuser", "default", denied).Err())
		var err error
		for range 20 {
			err = s.AppendHistory(t.Context(), [][]byte{make([]byte, size)}, fits*(size+counters.HistoryOverhead))
		}
		kept := must(t, server.Client.XRevRange(t.Context(), s.keys.History(), "+", "-"))
		if err == nil || len(kept) > fits+1 {
			t.Errorf("%s: got %d entries and the error %v, want at most %d and an error", denied, len(kept), err, fits+1)
		}
	}
}
