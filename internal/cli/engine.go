package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/app/reload"
	"github.com/tollgate/tollgate/internal/events/telemetry"
	"github.com/tollgate/tollgate/internal/policy"
)

const flushTimeout = 5 * time.Second

// engineFlags configures an engine in this process.
type engineFlags struct {
	policy  string
	store   storeFlags
	records recordFlags
	options decision.Options
}

func (f *engineFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.policy, "policy", "", "the policy file, or a folder of them with grants.yaml (a `path`)")
	f.store.register(flags)
	f.records.register(flags)
	positiveVar(flags, &f.options.StoreTimeout, "store-timeout", decision.DefaultStoreTimeout, "how long a call waits for Redis, queueing included")
	f.options.OnStoreError = decision.Deny
	choiceVar(flags, &f.options.OnStoreError, "on-store-error", "the answer while Redis is away, of limits that give none", decision.Deny, decision.Allow)
	positiveVar(flags, &f.options.RequestTTL, "request-ttl", decision.DefaultRequestTTL, "how long a call with a request id can be repeated or refunded")
	flags.BoolVar(&f.options.Shadow, "shadow", false, "enforce no policy; only report what each would have done")
}

// given returns one of these flags that is on the command line, if any is.
func (*engineFlags) given(flags *pflag.FlagSet) (name string) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(engineFlags).register(own)
	own.VisitAll(func(flag *pflag.Flag) {
		if flags.Changed(flag.Name) {
			name = flag.Name
		}
	})
	return name
}

// runningEngine is an engine with its store and telemetry.
type runningEngine struct {
	*telemetry.Observer
	telemetry     *telemetry.Telemetry
	policies      *reload.Watcher[*decision.Policies]
	store         counters.Store
	storeLocation string
}

// start starts an engine. The cleanups flush and close it.
func (f *engineFlags) start(ctx context.Context, log *slog.Logger, later *cleanups) (e runningEngine, err error) {
	if f.policy == "" {
		return e, errors.New("--policy is required")
	}
	if e.policies, err = watchPolicies(f.policy, log); err != nil {
		return e, err
	}
	if e.store, e.storeLocation, err = f.store.open(ctx, f.options.StoreTimeout, log, later); err != nil {
		return e, err
	}
	f.options.Store = e.store

	if e.telemetry, err = telemetry.Start(ctx, log); err != nil {
		return e, err
	}
	later.add(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := e.telemetry.Stop(ctx); err != nil {
			log.Warn("telemetry was not flushed", "error", err)
		}
	})
	record, err := f.records.openLog(e.telemetry, log, later)
	if err != nil {
		return e, err
	}
	e.telemetry.KeepTraceIDs = record != nil
	if f.options.OnApprovalRequest, err = f.records.startWebhook(e.telemetry, log, later); err != nil {
		return e, err
	}
	if e.Observer, err = e.telemetry.Observe(decision.New(e.policies.State().Value, f.options), record); err != nil {
		return e, err
	}
	e.Suspensions(ctx) // which waits for the first look at them, so that no call has to
	later.add(e.policies.Start(e.SetPolicies))
	return e, errors.Join(
		e.telemetry.Flag("tollgate.policy.current", "0 while the last reload failed and earlier policies are in force.",
			func(context.Context) bool { return e.policies.State().Err == nil }),
		e.telemetry.Flag("tollgate.store.up", "0 while Redis, or a shard of it, does not answer.", func(ctx context.Context) bool {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return e.store.Ping(ctx) == nil
		}),
	)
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
