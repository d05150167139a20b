package redisstore

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/redistest"
)

// Replicas of different releases share keys and values, so nothing expected in this file may change.

func TestKeyNamesNeverChange(t *testing.T) {
	const w = time.Minute
	for want, key := range map[string]counters.Key{
		"tollgate:{g:alice}:grant:prod:calls:60":              {Scope: counters.ScopeGrant, Policy: "prod", Grant: "alice", Name: "calls", Window: w},
		"tollgate:{g:alice}:session:prod:calls:60:session=s1": {Scope: counters.ScopeSession, Policy: "prod", Grant: "alice", Session: "s1", Name: "calls", Window: w},
		"tollgate:{g:alice}:session:prod:calls:60":            {Scope: counters.ScopeSession, Policy: "prod", Grant: "alice", Name: "calls", Window: w},
		"tollgate:{g:a}:session::n:60:session=s:server=x":     {Scope: counters.ScopeSession, Grant: "a", Session: "s", Server: "x", Name: "n", Window: w},
		"tollgate:{p:prod}:policy:prod:calls:1":               {Scope: counters.ScopePolicy, Policy: "prod", Name: "calls", Window: time.Second},
		"tollgate:{s:github}:server::calls:60:server=github":  {Scope: counters.ScopeServer, Server: "github", Name: "calls", Window: w},
		"tollgate:{global}:global::calls:31622400":            {Scope: counters.ScopeGlobal, Name: "calls", Window: counters.MaxWindow},
		"tollgate:{g:%7Ba%3Ab%7D%20%25}:grant::*?[=]/@:60":    {Scope: counters.ScopeGrant, Grant: "{a:b} %", Name: "*?[=]/@", Window: w},
		"tollgate:{g:%00%0A%7F%C2%85%FF%EF%BF%BD}:grant::é:60": {
			Scope: counters.ScopeGrant, Grant: "\x00\n\x7f\u0085\xff\ufffd", Name: "é", Window: w,
		},
	} {
		if got := keyspace(DefaultPrefix).counter(&key); got != want {
			t.Errorf("%+v is named %q, want %q", key, got, want)
		}
		if got, ok := keyspace(DefaultPrefix).parseCounter(want); !ok || got != key {
			t.Errorf("%q is read as %+v, want %+v", want, got, key)
		}
	}
}

func TestValuesNeverChange(t *testing.T) {
	const (
		name     = "tollgate:{g:a}:grant:default:calls:86400"
		version  = "01"
		epoch    = "0000000000004540"                      // 42
		first    = "00003426f56b2c43" + "0000000000408f40" // 1 at 4,000,000,000 s
		second   = "c0c66126f56b2c43" + "000000000088a340" // 2.5, a second and a half later
		oneCall  = "0000000000408f40" + first              // a total of 1
		twoCalls = "000000000058ab40" + second + first     // a total of 3.5
	)
	server, key, now := redistest.Start(t), grantKey("a"), time.Unix(4e9, 0)
	s := open(t, server.URL(), Options{clock: func() time.Time { return now }})
	stored := func() string { return hex.EncodeToString([]byte(must(t, server.Client.Get(t.Context(), name)))) }

	mustAllow(t, s, callOf(one, 10*one, key))
	got := stored()
	if random := got[2:18]; got != version+random+oneCall {
		t.Errorf("a new counter is %s, want %s", got, version+random+oneCall)
	}

	old, err := hex.DecodeString(version + epoch + oneCall)
	if err != nil {
		t.Fatal(err)
	}
	must(t, server.Client.Set(t.Context(), name, old, 0))
	now = now.Add(1500 * time.Millisecond)
	mustAllow(t, s, callOf(2500, 10*one, key))
	if got, want := stored(), version+epoch+twoCalls; got != want {
		t.Errorf("after a second call it is %s, want %s", got, want)
	}
}
