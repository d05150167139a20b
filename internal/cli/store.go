package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore"
	"github.com/tollgate/tollgate/internal/app/certs"
)

type storeKind string

const (
	storeMemory storeKind = "memory"
	storeRedis  storeKind = "redis"
)

// storeFlags says where counters are kept.
type storeFlags struct {
	kind         storeKind // empty unless it was given
	url, prefix  string
	passwordFile string
	tls          certs.Files
}

func (f *storeFlags) register(flags *pflag.FlagSet) {
	choiceVar(flags, &f.kind, "store", "where to count; memory unless --redis is given", storeMemory, storeRedis)
	flags.StringVar(&f.url, "redis", "", "keep counters in the Redis, Sentinel group or cluster at this `URL`")
	flags.StringVar(&f.prefix, "redis-prefix", redisstore.DefaultPrefix, "the start of every Redis key")
	flags.StringVar(&f.passwordFile, "redis-password-file", "", "read Redis's password from this `file`")
	flags.StringVar(&f.tls.CA, "redis-ca", "", "trust the CA in this PEM `file` for rediss://")
	flags.StringVar(&f.tls.Cert, "redis-cert", "", "present the certificate in this PEM `file` to Redis")
	flags.StringVar(&f.tls.Key, "redis-key", "", "that certificate's key `file`")
}

// open returns the store, and where it is.
func (f *storeFlags) open(ctx context.Context, timeout time.Duration, log *slog.Logger, later *cleanups) (counters.Store, string, error) {
	switch {
	case f.url != "" && f.kind == storeMemory:
		return nil, "", errors.New("give --redis or --store memory, not both")
	case f.url == "" && (f.kind == storeRedis || f.passwordFile != "" || f.tls != certs.Files{}):
		return nil, "", errors.New("the other Redis flags need --redis")
	case f.url == "":
		return counters.NewMemory(counters.MemoryOptions{}), string(storeMemory), nil
	}

	opts := redisstore.Options{Prefix: f.prefix, HangTimeout: max(time.Second, timeout)}
	err := bothOrNeither("--redis-cert", "--redis-key", f.tls)
	if err == nil && f.passwordFile != "" {
		opts.Password, err = followSecret("Redis password", f.passwordFile, log, later)
	}
	if err != nil {
		return nil, "", err
	}
	if f.tls != (certs.Files{}) {
		material, err := f.tls.Watch("Redis certificates", log)
		if err != nil {
			return nil, "", err
		}
		current := follow(material, later)
		opts.TLS = func() *tls.Config { return certs.Client(current) }
	}
	store, err := redisstore.Open(f.url, opts)
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithCancel(ctx)
	later.add(func() {
		cancel()
		_ = store.Close()
	})
	go greet(ctx, store, log)
	return store, store.String(), nil
}

// greet says what is wrong with Redis as soon as that is known. It does not hold up the start.
func greet(ctx context.Context, store *redisstore.Store, log *slog.Logger) {
	for tries := 0; ; tries++ {
		err := store.Ping(ctx)
		if err == nil {
			break
		}
		if tries == 0 && ctx.Err() == nil {
			log.Warn("Redis cannot be used yet", "redis", store.String(), "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
	warnings, _ := store.Warnings(ctx)
	for _, warning := range warnings {
		log.Warn(warning, "redis", store.String())
	}
}
