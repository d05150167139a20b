package redisstore

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters/redisstore/internal/batch"
	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
	"github.com/tollgate/tollgate/counters/redisstore/internal/crossslot"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// After a failure to connect, callers get it at once for this long, rather than a dial each.
const redialPause = 100 * time.Millisecond

// connection is made when first needed, so that a replica may start before Redis does.
type connection struct {
	made atomic.Pointer[crossslot.Protocol]
	mu   sync.Mutex
	dial *dial
}

type dial struct {
	done chan struct{}
	err  error
}

// connect returns the way to Redis.
func (s *Store) connect(caller batch.Caller) (*crossslot.Protocol, error) {
	c := &s.connection
	if made := c.made.Load(); made != nil {
		return made, nil
	}
	c.mu.Lock()
	d := c.dial
	if d == nil && s.open.Err() == nil {
		d = &dial{done: make(chan struct{})}
		c.dial = d
		s.running.Go(func() { s.dial(d) })
	}
	c.mu.Unlock()
	if d == nil {
		return nil, batch.ErrClosed
	} else if err := caller.Wait(d.done); err != nil {
		return nil, err
	}
	return c.made.Load(), d.err
}

// dial lasts as long as the connection that it makes.
func (s *Store) dial(d *dial) {
	ctx, cancel := context.WithTimeout(s.open, 3*s.timeout)
	defer cancel()
	r, err := s.target.Connect(ctx)
	if err == nil {
		scheduler := batch.New(r, s.clock, s.timeout)
		defer scheduler.Close()
		s.connection.made.Store(&crossslot.Protocol{Scheduler: scheduler, Space: s.keys})
		close(d.done)
		<-s.open.Done()
		return
	}
	d.err = err
	close(d.done)
	time.Sleep(redialPause)
	s.connection.mu.Lock()
	defer s.connection.mu.Unlock()
	s.connection.dial = nil
}

// detach is for plain commands, which go beside the queues.
func detach[T any](ctx context.Context, s *Store, work func(context.Context, *conn.Redis) (T, error)) (none T, _ error) {
	caller := batch.Caller{Context: ctx}
	p, err := s.connect(caller)
	if err != nil {
		return none, err
	}
	return batch.Detach(p.Scheduler, caller, func(ctx context.Context) (T, error) { return work(ctx, p.Scheduler.Redis) })
}

// apply runs an operator's action, and reports whether it passed its check.
func (s *Store) apply(ctx context.Context, op scripts.Op) (bool, error) {
	caller := batch.Caller{Context: ctx}
	p, err := s.connect(caller)
	if err != nil {
		return false, err
	}
	return p.Scheduler.Run(caller, scripts.Call{Step: scripts.Apply, Ops: []scripts.Op{op}, Urgent: true})
}

// clocks remembers the time on the nodes that were asked.
type clocks map[*redis.Client]time.Time

// timeAt returns the time on the node that holds a key.
func (s *Store) timeAt(ctx context.Context, r *conn.Redis, key string, known clocks) (time.Time, error) {
	if s.clock != nil {
		return s.clock(), nil
	}
	node, err := r.NodeFor(ctx, key)
	if err == nil && known[node].IsZero() {
		known[node], err = node.Time(ctx).Result()
	}
	return known[node], err
}
