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
	"github.com/tollgate/tollgate/internal/policy"
	"github.com/tollgate/tollgate/internal/reload"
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
	flags.StringVar(&f.policy, "policy", "", "the policy file, or a folder of them with grants.yaml (a `path`)")
	flags.StringVar(&f.redis, "redis", "", "keep counters in the Redis at this `URL`, not in memory")
	flags.StringVar(&f.store.Prefix, "redis-prefix", redisstore.DefaultPrefix, "the start of every Redis key")
	positiveVar(flags, &f.options.StoreTimeout, "store-timeout", decision.DefaultStoreTimeout, "how long a call waits for Redis, queueing included")
	flags.BoolVar(&f.options.Shadow, "shadow", false, "enforce no policy; only report what each would have done")
}

// runningEngine is an engine with its store and telemetry.
type runningEngine struct {
	*telemetry.Observer
	telemetry     *telemetry.Telemetry
	policies      *reload.Watcher[*decision.Policies]
	store         counters.Store
	storeLocation string
}

// run starts an engine, hands it to use, and then flushes and closes everything.
func (f *engineFlags) run(ctx context.Context, log *slog.Logger, use func(*runningEngine) error) error {
	if f.policy == "" {
		return errors.New("--policy is required")
	}
	policies, err := watchPolicies(f.policy, log)
	if err != nil {
		return err
	}

	e := &runningEngine{policies: policies, store: counters.NewMemory(counters.MemoryOptions{}), storeLocation: "memory"}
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
	if e.Observer, err = e.telemetry.Observe(decision.New(policies.State().Value, f.options)); err != nil {
		return err
	}
	err = e.telemetry.Flag("tollgate.policy.current", "0 while the last reload failed and earlier policies are in force.",
		func(context.Context) bool { return policies.State().Err == nil })
	if err != nil {
		return err
	}
	defer policies.Start(e.SetPolicies)()
	return use(e)
}

func watchPolicies(path string, log *slog.Logger) (*reload.Watcher[*decision.Policies], error) {
	return reload.New("policies", log, func() []string { return policy.Files(path) }, func() (*decision.Policies, error) {
		policies, err := decision.LoadPolicies(path)
		if err == nil {
			for _, warning := range policies.Warnings() {
				log.Warn("a policy is probably wrong", "warning", warning)
			}
		}
		return policies, err
	})
}

// greet says at once what is wrong with Redis. It does not stop the start: Redis may be up later.
func greet(ctx context.Context, store *redisstore.Store, log *slog.Logger) {
	if err := store.Ping(ctx); err != nil && ctx.Err() == nil {
		log.Warn("Redis cannot be used yet", "redis", store.String(), "error", err)
	}
}
