package redisstore

import (
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/faultproxy"
	"github.com/tollgate/tollgate/internal/redistest"
	"github.com/tollgate/tollgate/internal/testenv"
)

// rate-limit-redis#251: the client sent the script again.
func TestLostReplyChargesOnce(t *testing.T) {
	server := redistest.Start(t)
	proxy := faultproxy.Start(t, server.Addr)
	for _, query := range []string{"", "?max_retries=5"} {
		s, key := open(t, "redis://"+proxy.Addr+query, Options{}), grantKey("a"+query)
		mustAllow(t, s, callOf(one, 10*one, key))
		proxy.DropNextReply()
		if out, err := s.Charge(t.Context(), callOf(one, 10*one, key)); err == nil {
			t.Errorf("got %+v, want an error", out)
		}
		expectUsed(t, s, key, 2*one)
	}
}

func TestHungConnectionIsGivenUp(t *testing.T) {
	server := redistest.Start(t)
	proxy := faultproxy.Start(t, server.Addr)
	s, call := open(t, "redis://"+proxy.Addr, Options{HangTimeout: 100 * time.Millisecond}), callOf(0, one, grantKey("a"))
	works := func() bool {
		_, err := s.Charge(t.Context(), call)
		return err == nil
	}
	testenv.Eventually(t, "the store connects", works)
	hold := proxy.HoldReplies()
	if works() {
		t.Error("a call succeeded without a reply")
	}
	hold.Release()
	testenv.Eventually(t, "the store recovers", works)
}

// redis/go-redis#3228.
func TestScriptFlushUnderLoadIsUnnoticed(t *testing.T) {
	const callers, calls = 8, 100
	server, key := redistest.Start(t), grantKey("a")
	s := open(t, server.URL(), Options{})
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for i := range calls {
				if i%10 == 5 {
					if err := server.Client.ScriptFlush(t.Context()).Err(); err != nil {
						t.Error(err)
					}
				}
				if _, err := s.Charge(t.Context(), callOf(one, counters.MaxAmount, key)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	expectUsed(t, s, key, callers*calls*one)
	if loads := stat(t, server, "cmdstat_eval:calls="); loads < calls/10 {
		t.Errorf("the script was sent %d times, so the flushes tested nothing", loads)
	}
}

func TestRedisAwayIsAnErrorUntilItReturns(t *testing.T) {
	server, key := redistest.Start(t), grantKey("a")
	connected := open(t, server.URL(), Options{})
	mustAllow(t, connected, callOf(one, one, key))
	server.Kill()
	stores := []*Store{connected, open(t, server.URL(), Options{})}

	for _, s := range stores {
		out, chargeErr := s.Charge(t.Context(), callOf(one, one, key))
		_, listErr := s.List(t.Context(), counters.Filter{}, "", 10)
		resetErr, pingErr := s.Reset(t.Context(), []counters.Key{key}), s.Ping(t.Context())
		if out.Status != 0 || chargeErr == nil || listErr == nil || resetErr == nil || pingErr == nil {
			t.Errorf("got %+v and errors %v, want four errors", out, []error{chargeErr, listErr, resetErr, pingErr})
		}
	}

	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	for _, s := range stores {
		testenv.Eventually(t, "the store reconnects", func() bool { return s.Ping(t.Context()) == nil })
		mustAllow(t, s, callOf(one, 2*one, key))
	}
	expectUsed(t, connected, key, 2*one) // the failed calls were not kept for later
}

func TestFullRedisRefusesChargesButCanBeCleared(t *testing.T) {
	server, key := redistest.Start(t), grantKey("a")
	s := open(t, server.URL(), Options{})
	mustAllow(t, s, callOf(one, 5*one, key))
	must(t, server.Client.ConfigSet(t.Context(), "maxmemory", "1"))

	if out, err := s.Charge(t.Context(), callOf(one, 5*one, key)); !redis.HasErrorPrefix(err, "OOM") {
		t.Errorf("got %+v and error %v, want OOM", out, err)
	}
	page, err := s.List(t.Context(), counters.Filter{}, "", 10)
	if err != nil || len(page.Counters) != 1 || page.Counters[0].Used != one {
		t.Errorf("List: got %+v and error %v, want the first call only", page, err)
	}
	if err := s.Reset(t.Context(), []counters.Key{key}); err != nil || must(t, server.Client.DBSize(t.Context())) != 0 {
		t.Errorf("Reset left the counter; error %v", err)
	}
}
