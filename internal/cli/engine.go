package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore"
	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/telemetry"
)

const flushTimeout = 5 * time.Second

// engineFlags configures an engine in this process.
type engineFlags struct {
	policy  string
	redis   string
	store   redisstore.Options
	options decision.Options
}

func (f *engineFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.policy, "policy", "", "the policy `file`")
	flags.StringVar(&f.redis, "redis", "", "keep counters in the Redis at this `URL`, not in memory")
	flags.StringVar(&f.store.Prefix, "redis-prefix", redisstore.DefaultPrefix, "the start of every Redis key")
	positiveVar(flags, &f.options.StoreTimeout, "store-timeout", decision.DefaultStoreTimeout, "how long a call waits for Redis, queueing included")
}

// runningEngine is an engine with its store and telemetry.
type runningEngine struct {
	*telemetry.Observer
	telemetry     *telemetry.Telemetry
	store         counters.Store
	storeLocation string
}

// run starts an engine, hands it to use, and then flushes and closes everything.
func (f *engineFlags) run(ctx context.Context, log *slog.Logger, use func(*runningEngine) error) error {
	if f.policy == "" {
		return errors.New("--policy is required")
	}
	policies, err := decision.LoadPolicies(f.policy)
	if err != nil {
		return err
	}

	e := &runningEngine{store: counters.NewMemory(counters.MemoryOptions{}), storeLocation: "memory"}
	if f.redis != "" {
		f.store.HangTimeout = max(time.Second, f.options.StoreTimeout)
		store, err := redisstore.Open(f.redis, f.store)
		if err != nil {
			return err
		}
		defer store.Close()
		e.store, e.storeLocation = store, store.String()
		go greet(ctx, store, log)
	}
	f.options.Store = e.store

	if e.telemetry, err = telemetry.Start(ctx, log); err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := e.telemetry.Stop(ctx); err != nil {
			log.Warn("telemetry was not flushed", "error", err)
		}
	}()
	if e.Observer, err = e.telemetry.Observe(decision.New(policies, f.options)); err != nil {
		return err
	}
	return use(e)
}

// greet says at once what is wrong with Redis. It does not stop the start: Redis may be up later.
func greet(ctx context.Context, store *redisstore.Store, log *slog.Logger) {
	if err := store.Ping(ctx); err != nil && ctx.Err() == nil {
		log.Warn("Redis cannot be used yet", "redis", store.String(), "error", err)
	}
}
