package redisstore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
)

// maxDetached bounds the work that goes past the lanes: refunds, undos and redirected calls.
const maxDetached = 1024

var errClosed = errors.New("the store is closed")

// lifetime ties goroutines to a store.
type lifetime struct {
	open    context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

// start does nothing once the store is closed. Whoever waits for the work must also watch open.
func (l *lifetime) start(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open.Err() == nil {
		l.running.Go(work)
	}
}

func (l *lifetime) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancel()
}

// network is Redis once its shape is known: one primary, perhaps behind Sentinel, or a cluster.
type network struct {
	*lifetime
	clock   clock
	timeout time.Duration

	client  redis.UniversalClient
	primary *redis.Client        // unless it is a cluster
	cluster *redis.ClusterClient // if it is one
	lanes   sync.Map             // *redis.Client to *lane
	permits chan struct{}
	moment  atomic.Pointer[moment]
}

// nodeFor returns the primary that holds a key.
func (n *network) nodeFor(ctx context.Context, key string) (*redis.Client, error) {
	if n.cluster == nil {
		return n.primary, nil
	}
	return n.cluster.MasterForKey(ctx, key)
}

// nodes returns every primary, by address.
func (n *network) nodes(ctx context.Context) ([]*redis.Client, error) {
	if n.cluster == nil {
		return []*redis.Client{n.primary}, nil
	}
	var mu sync.Mutex
	var nodes []*redis.Client
	err := n.cluster.ForEachMaster(ctx, func(_ context.Context, node *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		nodes = append(nodes, node)
		return nil
	})
	if err != nil {
		return nil, err
	}
	replaced := n.replaced(ctx)
	nodes = slices.DeleteFunc(nodes, func(node *redis.Client) bool {
		return replaced[node.Options().NodeAddress] || replaced[node.Options().Addr]
	})
	slices.SortFunc(nodes, func(a, b *redis.Client) int { return strings.Compare(a.Options().Addr, b.Options().Addr) })
	return nodes, nil
}

// replaced returns the addresses of failed nodes without slots. After a failover, Redis 7.0 lists the
// old primary as a shard of its own, and go-redis takes it for a primary until it comes back.
func (n *network) replaced(ctx context.Context) map[string]bool {
	addrs := map[string]bool{}
	for _, shard := range n.cluster.ClusterShards(ctx).Val() { // where this is forbidden, go-redis never saw them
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

// suspect looks at the cluster's shape again after a failure. go-redis does not after a timeout.
func (n *network) suspect(err error) {
	if err != nil && n.cluster != nil {
		n.cluster.ReloadState(n.open)
	}
}

// do runs a job through its node's lane.
func (n *network) do(j *job) (verdict, error) {
	if err := n.submit(j); err != nil {
		return verdict{}, err
	}
	return n.collect(j)
}

func (n *network) submit(j *job) error {
	node, err := n.nodeFor(j.ctx, j.firstKey())
	if err != nil {
		n.suspect(err)
		return err
	}
	j.lane, j.queuedAt = n.laneTo(node), time.Now()
	return j.lane.enqueue(j)
}

func (n *network) collect(j *job) (verdict, error) {
	var err error
	if !n.awaitBriefly(j.patience, j.queuedAt, j.done) {
		err = n.await(j.patience, j.done)
	}
	if errors.Is(err, context.DeadlineExceeded) && j.lane.busySince(j.queuedAt) {
		return verdict{}, fmt.Errorf("%w: %w", counters.ErrOverloaded, err)
	} else if err != nil {
		return verdict{}, err
	}
	if n.cluster != nil && redirected(j.err) {
		return n.doAlone(j)
	}
	return j.verdict, j.err
}

func (n *network) laneTo(node *redis.Client) *lane {
	found, ok := n.lanes.Load(node)
	if !ok {
		found, _ = n.lanes.LoadOrStore(node, &lane{net: n, client: node, queue: make(chan *job, queueSize)})
	}
	l, _ := found.(*lane)
	return l
}

// redirected reports whether a node refused a script, unrun, because its slot has moved or is moving.
func redirected(err error) bool {
	if err == nil {
		return false
	}
	_, moved := redis.IsMovedError(err)
	_, ask := redis.IsAskError(err)
	return moved || ask || redis.IsTryAgainError(err)
}

// doAlone follows the cluster's redirections, without neighbours whose keys may be elsewhere.
func (n *network) doAlone(j *job) (verdict, error) {
	if j.isOver(time.Now()) { // Redis has answered, so this is no outage
		return verdict{}, fmt.Errorf("%w: no time is left to follow a redirection", counters.ErrOverloaded)
	}
	waiting, cancel := j.context()
	defer cancel()
	return detached(waiting, n, func(ctx context.Context) (verdict, error) {
		for waiting.Err() == nil {
			b := newBatch()
			b.add(j)
			command := func(form scriptForm) scriptCmd { return b.command(ctx, form, n.clock) }
			if reply, err := runOnce(ctx, n.client, command).Int64Slice(); !redirected(err) {
				b.finish(reply, err)
				return j.verdict, j.err
			}
			time.Sleep(migrationPause)
		}
		return verdict{}, fmt.Errorf("the slot is being migrated: %w", waiting.Err())
	})
}

// detached runs work on the store's own deadline, so that a caller who stops waiting neither leaves it
// half done nor costs a connection.
func detached[T any](ctx context.Context, n *network, work func(context.Context) (T, error)) (T, error) {
	var none, result T
	var err error
	select {
	case n.permits <- struct{}{}:
	default:
		return none, counters.ErrOverloaded
	}
	done := make(chan struct{})
	n.start(func() {
		defer func() { <-n.permits }()
		defer close(done)
		own, cancel := context.WithTimeout(n.open, n.timeout)
		defer cancel()
		result, err = work(own)
		n.suspect(err)
	})
	if err := n.await(patience{ctx: ctx}, done); err != nil {
		return none, err
	}
	return result, err
}
