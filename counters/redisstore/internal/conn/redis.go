package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Redis is a target once its shape is known.
type Redis struct {
	redis.UniversalClient
	primary *redis.Client        // unless it is a cluster
	cluster *redis.ClusterClient // if it is one
	proxied atomic.Bool          // a sharding proxy looks like one node until it refuses keys of several slots
}

// Connect finds out what is at the target. It may ask about keys with the prefix.
func (t *Target) Connect(ctx context.Context, prefix string) (*Redis, error) {
	if t.MasterName != "" {
		primary := redis.NewFailoverClient(t.Failover())
		return &Redis{UniversalClient: primary, primary: primary}, nil
	}
	if !t.IsClusterMode {
		options := t.Simple()
		options.Network = t.network
		primary := redis.NewClient(options)
		// HELLO is the one command that no ACL forbids.
		hello, err := primary.Do(ctx, "hello").Slice()
		mode := ""
		if i := slices.Index(hello, any("mode")); i >= 0 && i+1 < len(hello) {
			mode, _ = hello[i+1].(string)
		}
		if mode == "standalone" || redis.HasErrorPrefix(err, "unknown command") { // some proxies lack it
			r := &Redis{UniversalClient: primary, primary: primary}
			r.Suspect(r.MGet(ctx, prefix+"{a}", prefix+"{b}").Err())
			return r, nil
		}
		_ = primary.Close()
		if mode == "sentinel" {
			return nil, errors.New("the address is a Sentinel; add master_name= to the URL")
		} else if mode != "cluster" {
			return nil, cmp.Or(err, errors.New("the server does not say what it is"))
		}
	}
	options := t.Cluster()
	options.DisableRoutingPolicies = true
	cluster := redis.NewClusterClient(options)
	// The first look at the slots blocks, and must not do so on a caller's deadline.
	if _, err := cluster.MasterForKey(ctx, "any"); err != nil {
		_ = cluster.Close()
		return nil, fmt.Errorf("read the cluster's slots: %w", err)
	}
	return &Redis{UniversalClient: cluster, cluster: cluster}, nil
}

// Sharded reports whether a script may use the keys of only one slot.
func (r *Redis) Sharded() bool { return r.cluster != nil || r.proxied.Load() }

// NodeFor returns the primary that holds a key.
func (r *Redis) NodeFor(ctx context.Context, key string) (*redis.Client, error) {
	if r.cluster == nil {
		return r.primary, nil
	}
	return r.cluster.MasterForKey(ctx, key)
}

// Nodes returns every primary, by address.
func (r *Redis) Nodes(ctx context.Context) ([]*redis.Client, error) {
	if r.cluster == nil {
		return []*redis.Client{r.primary}, nil
	}
	var mu sync.Mutex
	var nodes []*redis.Client
	err := r.cluster.ForEachMaster(ctx, func(_ context.Context, node *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		nodes = append(nodes, node)
		return nil
	})
	if err != nil {
		return nil, err
	}
	replaced := r.replaced(ctx)
	nodes = slices.DeleteFunc(nodes, func(node *redis.Client) bool {
		return replaced[node.Options().NodeAddress] || replaced[node.Options().Addr]
	})
	slices.SortFunc(nodes, func(a, b *redis.Client) int { return strings.Compare(a.Options().Addr, b.Options().Addr) })
	return nodes, nil
}

// replaced returns the addresses of failed nodes without slots. After a failover, Redis 7.0 lists the
// old primary as a shard of its own, and go-redis takes it for a primary until it comes back.
func (r *Redis) replaced(ctx context.Context) map[string]bool {
	addrs := map[string]bool{}
	for _, shard := range r.cluster.ClusterShards(ctx).Val() { // where this is forbidden, go-redis never saw them
		for _, node := range shard.Nodes {
			if len(shard.Slots) == 0 && node.Health != "online" {
				for _, port := range []int64{node.Port, node.TLSPort} {
					addrs[net.JoinHostPort(node.Endpoint, strconv.FormatInt(port, 10))] = true
				}
			}
		}
	}
	return addrs
}

// Suspect revises what is known of Redis's shape after a failure. go-redis does not after a timeout.
func (r *Redis) Suspect(err error) {
	if err != nil && r.cluster != nil {
		r.cluster.ReloadState(context.Background())
	} else if CrossSlot(err) {
		r.proxied.Store(true)
	}
}

// Spare returns another client for a node, with one connection of its own.
func Spare(node *redis.Client) *redis.Client {
	options := *node.Options()
	options.PoolSize, options.MaxActiveConns, options.MaxRetries = 1, 1, -1
	return redis.NewClient(&options)
}
