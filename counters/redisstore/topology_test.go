package redisstore

import (
	"context"
	"net"
	"testing"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/testkit/faultproxy"
	"github.com/tollgate/tollgate/internal/testkit/localredis"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
)

type topology struct {
	url       string
	primaries []*localredis.Server
	sharded   bool
}

func onEachTopology(t *testing.T, run func(*testing.T, topology)) {
	t.Parallel()
	t.Run("node", func(t *testing.T) {
		t.Parallel()
		server := redistest.Start(t)
		run(t, topology{url: server.URL(), primaries: []*localredis.Server{server.Server}})
	})
	t.Run("sentinel", func(t *testing.T) {
		t.Parallel()
		group := redistest.StartSentinel(t)
		for _, sentinel := range group.Sentinels { // a busy machine should not look like a failure
			must(t, redistest.Client(t, sentinel).Do(t.Context(), "sentinel", "set", localredis.MasterName, "down-after-milliseconds", 60_000))
		}
		run(t, topology{url: group.URL(), primaries: []*localredis.Server{group.Primary}})
	})
	t.Run("proxy", func(t *testing.T) {
		t.Parallel()
		// Like a sharding proxy, this does not say that it is a cluster, and yet refuses keys of several slots.
		nodes := redistest.StartCluster(t, 1, 0, "--rename-command", "HELLO", "", "--cluster-announce-ip", "127.0.0.1").Nodes
		run(t, topology{url: nodes[0].URL(), primaries: nodes, sharded: true})
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		nodes := redistest.StartCluster(t, 3, 0).Nodes
		run(t, topology{nodes[0].URL(), nodes, true}) // one address, so the store must find out by itself
	})
}

// proxied returns a store that reaches each primary through a proxy, whoever tells it the address.
func (top topology) proxied(t *testing.T, opts Options) (*Store, map[string]*faultproxy.Proxy) {
	proxies := map[string]*faultproxy.Proxy{}
	for _, node := range top.primaries {
		proxies[node.Addr] = faultproxy.Start(t, node.Addr)
	}
	s := open(t, top.url, opts)
	s.target.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if proxy, ok := proxies[addr]; ok {
			addr = proxy.Addr
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	return s, proxies
}

// node returns the primary that holds a counter.
func (top topology) node(t *testing.T, s *Store, key counters.Key) *localredis.Server {
	t.Helper()
	if len(top.primaries) == 1 {
		return top.primaries[0]
	}
	_, owner := locate(t, &localredis.Cluster{Nodes: top.primaries}, s, key)
	return owner
}

func locate(t *testing.T, c *localredis.Cluster, s *Store, key counters.Key) (slot int, owner *localredis.Server) {
	t.Helper()
	slot, err := c.Slot(t.Context(), s.keys.Counter(&key))
	check(t, err)
	owner, err = c.SlotOwner(t.Context(), slot)
	check(t, err)
	return slot, owner
}

func globalKey() counters.Key {
	return counters.Key{Scope: counters.ScopeGlobal, Name: "calls", Window: grantKey("").Window}
}

func withID(id string, call counters.Call) counters.Call {
	key := counters.RequestKey{Grant: call.Charges[0].Key.Grant, ID: id}
	call.Request = &counters.Request{RequestKey: key, TTL: grantKey("").Window}
	return call
}
