// Package redisstore keeps counters in Redis 7.0 or later, or in Valkey, so that any number of
// processes share the same limits. Time is Redis's, whatever the processes' clocks say.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/sealed"
)

// DefaultPrefix starts every key unless Options say otherwise.
const DefaultPrefix = "tollgate:"

// Options configures Open. The zero value is ready to use.
type Options struct {
	// Prefix starts every key. It may not hold braces.
	Prefix string
	// HangTimeout is how long Redis may take to answer before the connection is replaced; one second
	// by default. Callers stop waiting when their own context ends.
	HangTimeout time.Duration

	clock clock
}

// Store is a counters.Store in Redis.
type Store struct {
	sealed.Seal
	location string
	keys     keyspace
	clock    clock
	client   *redis.Client
	lane     *lane

	close   context.CancelFunc
	running sync.WaitGroup
}

var _ counters.Store = (*Store)(nil)

// Open returns a store for a redis://, rediss:// or unix:// URL. It connects when first used, so
// Redis need not be up yet. Its errors never hold the URL's password.
func Open(url string, opts Options) (*Store, error) {
	if strings.ContainsAny(opts.Prefix, "{}") {
		return nil, errors.New("the Redis prefix may not hold braces: they would put every key in one cluster slot")
	}
	opts.HangTimeout = cmp.Or(opts.HangTimeout, time.Second)
	client, err := newClient(url, opts.HangTimeout)
	if err != nil {
		return nil, err
	}
	open, cancel := context.WithCancel(context.Background())
	s := &Store{
		location: maskURL(url),
		keys:     keyspace(cmp.Or(opts.Prefix, DefaultPrefix)),
		clock:    opts.clock,
		client:   client,
		lane:     &lane{client, opts.clock, opts.HangTimeout, make(chan *job, queueSize), open.Done()},
		close:    cancel,
	}
	s.running.Go(s.lane.run)
	return s, nil
}

// Close fails the calls that are still waiting and closes the connections.
func (s *Store) Close() error {
	s.close()
	defer s.running.Wait()
	return s.client.Close()
}

// String returns the URL with its passwords masked.
func (s *Store) String() string { return s.location }

// Ping implements counters.Store.
func (s *Store) Ping(ctx context.Context) error { return s.client.Ping(ctx).Err() }

// Charge implements counters.Store. If ctx carries a recording span, it adds a child span.
func (s *Store) Charge(ctx context.Context, call counters.Call) (counters.Outcome, error) {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return s.charge(ctx, call)
	}
	tracer := parent.TracerProvider().Tracer("github.com/tollgate/tollgate/counters/redisstore")
	ctx, span := tracer.Start(ctx, "redis charge", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("db.system.name", "redis"),
		attribute.String("db.operation.name", "EVALSHA"),
		attribute.Int("tollgate.counters", len(call.Charges)),
	))
	defer span.End()
	outcome, err := s.charge(ctx, call)
	if err != nil {
		// Not the error's text: it may quote a key, and a key may hold an argument's value.
		span.SetStatus(codes.Error, "store unavailable")
	}
	return outcome, err
}

func (s *Store) charge(ctx context.Context, call counters.Call) (counters.Outcome, error) {
	if err := call.Validate(); err != nil {
		return counters.Outcome{}, err
	}
	if len(call.Charges) == 0 {
		return counters.Outcome{Status: counters.Allowed}, nil
	}
	j := &job{ctx: ctx, charges: make([]charge, len(call.Charges)), done: make(chan struct{})}
	if call.DryRun {
		j.flags = flagDryRun
	}
	for i := range call.Charges {
		c := &call.Charges[i]
		j.charges[i] = charge{s.keys.counter(&c.Key), min(c.Cost, counters.MaxAmount+1), c.Max, c.Key.Window}
	}
	if err := s.lane.do(j); err != nil {
		return counters.Outcome{}, err
	}
	return j.outcome, nil
}
