package redisstore

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/redistest"
	"github.com/tollgate/tollgate/internal/storetest"
)

// Cases leave their keys behind: deleting them would shrink Redis's table, and SCAN may repeat keys then.
func TestConformance(t *testing.T) {
	server, cases := redistest.Start(t), 0
	storetest.Run(t, func(t *testing.T, now func() time.Time) []counters.Store {
		cases++
		opts := Options{Prefix: fmt.Sprintf("case%d:", cases), clock: now}
		t.Cleanup(func() { expectTTLs(t, server, opts.Prefix) })
		return []counters.Store{open(t, server.URL(), opts), open(t, server.URL(), opts), open(t, server.URL(), opts)}
	})
}

// expectTTLs checks that every key expires just after its newest entry does (Kong#14995).
func expectTTLs(t *testing.T, server *redistest.Server, prefix string) {
	ctx := context.Background() // the test's own has ended
	for _, name := range must(t, server.Client.Keys(ctx, prefix+"*")) {
		key, ok := keyspace(prefix).parseCounter(name)
		if !ok {
			t.Errorf("key %q is not a counter", name)
			continue
		}
		newest := readNumber([]byte(must(t, server.Client.Get(ctx, name)))[17:])
		ttl := must(t, server.Client.PExpireTime(ctx, name)) - time.Duration(newest)*time.Microsecond
		if ttl <= key.Window || ttl > key.Window+2*time.Second {
			t.Errorf("key %q expires %v after its last call", name, ttl)
		}
	}
}

// spring-cloud-gateway#2412: replicas whose clocks differed gave out extra quota. Ours send none.
func TestTimeIsRedissOwn(t *testing.T) {
	if sent := readNumber(clock(nil).newInput()); sent != 0 {
		t.Errorf("the replica sends the time %d", sent)
	}
	server, key := redistest.Start(t), grantKey("a")
	s := open(t, server.URL(), Options{})

	before := must(t, server.Client.Time(t.Context()))
	mustAllow(t, s, callOf(one, one, key))
	out, err := s.Charge(t.Context(), callOf(one, one, key))
	ttl := must(t, server.Client.PTTL(t.Context(), s.keys.counter(&key)))
	least := key.Window - must(t, server.Client.Time(t.Context())).Sub(before)

	if err != nil || out.Wait < least || out.Wait > key.Window {
		t.Errorf("got %+v and error %v, want a wait from %v to %v", out, err, least, key.Window)
	}
	if ttl < least || ttl > key.Window+2*time.Second {
		t.Errorf("the TTL is %v, want about %v", ttl, key.Window)
	}
	if page, err := s.List(t.Context(), counters.Filter{}, "", 10); err != nil || len(page.Counters) != 1 {
		t.Errorf("List: got %+v and error %v, want the one counter", page, err)
	}
}

func TestPrefixesKeepStoresApart(t *testing.T) {
	server := redistest.Start(t)
	var stores []*Store
	for i, prefix := range []string{"a", "a:", "a:b:", "*", "?", "[a]", `\a`} {
		s := open(t, server.URL(), Options{Prefix: prefix})
		mustAllow(t, s, callOf(counters.Amount(i+1), one, grantKey("g")))
		stores = append(stores, s)
	}
	must(t, server.Client.Set(t.Context(), "a:{g:g}:not a counter", "x", 0))
	for i, s := range stores {
		page, err := s.List(t.Context(), counters.Filter{}, "", 10)
		if err != nil || len(page.Counters) != 1 || page.Counters[0].Used != counters.Amount(i+1) {
			t.Errorf("prefix %q lists %+v with error %v, want only its own counter", s.keys, page, err)
		}
	}
	if _, err := Open(server.URL(), Options{Prefix: "{a}:"}); err == nil {
		t.Error("a prefix with braces was accepted")
	}
}
