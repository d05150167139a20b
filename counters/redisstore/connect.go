package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// One connection to a node carries its batches. The rest are for refunds, listings and probes.
const poolSize = 16

// target is where a URL points.
type target struct {
	redis.UniversalOptions
	network string // "unix", or empty for TCP
}

// parseTarget takes the addresses, credentials and TLS settings from a URL. Its tuning options are
// accepted and ignored, because the promises depend on ours.
func parseTarget(rawURL string, opts *Options) (*target, error) {
	t, err := parseURL(rawURL, parseAnyForm)
	if err != nil {
		return nil, err
	}
	if t.TLSConfig != nil {
		t.Dialer = tlsDialer(t.TLSConfig, opts.TLS)
	} else if opts.TLS != nil {
		return nil, errors.New("TLS settings for Redis need a rediss:// URL")
	}
	if user, password := t.Username, opts.Password; password != nil {
		t.CredentialsProvider = func() (string, string) { return user, password() }
	}
	t.MaxRetries, t.DialerRetries = -1, 1
	t.ContextTimeoutEnabled = true
	t.ReadTimeout, t.WriteTimeout, t.DialTimeout = opts.HangTimeout, opts.HangTimeout, 2*opts.HangTimeout
	t.PoolSize, t.MaxActiveConns = poolSize, poolSize
	t.Protocol = 2
	t.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return t, nil
}

func parseAnyForm(rawURL string) (*target, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	var t target
	switch query := u.Query(); {
	case query.Has("master_name"):
		o, err := redis.ParseFailoverURL(rawURL)
		if err != nil || o.MasterName == "" {
			return nil, cmp.Or(err, errors.New("master_name is empty"))
		}
		t.Addrs, t.MasterName, t.SentinelUsername, t.SentinelPassword = o.SentinelAddrs, o.MasterName, o.SentinelUsername, o.SentinelPassword
		t.Username, t.Password, t.DB, t.TLSConfig, t.ClientName = o.Username, o.Password, o.DB, o.TLSConfig, o.ClientName
	case query.Has("addr"):
		o, err := redis.ParseClusterURL(rawURL)
		if err != nil {
			return nil, err
		}
		t.Addrs, t.IsClusterMode = o.Addrs, true
		t.Username, t.Password, t.TLSConfig, t.ClientName = o.Username, o.Password, o.TLSConfig, o.ClientName
	default:
		o, err := redis.ParseURL(rawURL)
		if err != nil {
			return nil, err
		}
		t.Addrs, t.network = []string{o.Addr}, o.Network
		t.Username, t.Password, t.DB, t.TLSConfig, t.ClientName = o.Username, o.Password, o.DB, o.TLSConfig, o.ClientName
	}
	return &t, nil
}

// connect finds out what is at the target.
func (t *target) connect(ctx context.Context) (primary *redis.Client, cluster *redis.ClusterClient, err error) {
	if t.MasterName != "" {
		return redis.NewFailoverClient(t.Failover()), nil, nil
	}
	if !t.IsClusterMode {
		options := t.Simple()
		options.Network = t.network
		primary = redis.NewClient(options)
		// HELLO is the one command that no ACL forbids.
		hello, err := primary.Do(ctx, "hello").Slice()
		mode := ""
		if i := slices.Index(hello, any("mode")); i >= 0 && i+1 < len(hello) {
			mode, _ = hello[i+1].(string)
		}
		if mode == "standalone" || redis.HasErrorPrefix(err, "unknown command") { // some proxies lack it
			return primary, nil, nil
		}
		_ = primary.Close()
		if mode == "sentinel" {
			return nil, nil, errors.New("the address is a Sentinel; add master_name= to the URL")
		} else if mode != "cluster" {
			return nil, nil, cmp.Or(err, errors.New("the server does not say what it is"))
		}
	}
	options := t.Cluster()
	options.DisableRoutingPolicies = true
	cluster = redis.NewClusterClient(options)
	// The first look at the slots blocks, and must not do so on a caller's deadline.
	if _, err := cluster.MasterForKey(ctx, "any"); err != nil {
		_ = cluster.Close()
		return nil, nil, fmt.Errorf("read the cluster's slots: %w", err)
	}
	return nil, cluster, nil
}

// discovery connects when first needed, so that a replica may start before Redis does.
type discovery struct {
	found   atomic.Pointer[network]
	mu      sync.Mutex
	current *probe
}

type probe struct {
	done chan struct{}
	err  error
}

const probePause = 100 * time.Millisecond

func (s *Store) network(ctx context.Context) (*network, error) {
	return s.networkWithin(patience{ctx: ctx})
}

func (s *Store) networkWithin(wait patience) (*network, error) {
	d := &s.discovery
	if n := d.found.Load(); n != nil {
		return n, nil
	}
	d.mu.Lock()
	if d.current == nil {
		d.current = &probe{done: make(chan struct{})}
		p := d.current
		s.life.start(func() { s.discover(p) })
	}
	p := d.current
	d.mu.Unlock()
	if err := s.life.await(wait, p.done); err != nil {
		return nil, err
	}
	return d.found.Load(), p.err
}

func (s *Store) discover(p *probe) {
	ctx, cancel := context.WithTimeout(s.life.open, 3*s.timeout)
	defer cancel()
	n := &network{lifetime: &s.life, clock: s.clock, timeout: s.timeout, permits: make(chan struct{}, maxDetached)}
	if n.primary, n.cluster, p.err = s.target.connect(ctx); p.err == nil {
		if n.client = n.primary; n.cluster != nil {
			n.client = n.cluster
		}
		s.discovery.found.Store(n)
		context.AfterFunc(s.life.open, func() { _ = n.client.Close() })
		close(p.done)
		return
	}
	close(p.done)
	// Callers get this failure at once for a while, rather than a dial each.
	time.Sleep(probePause)
	s.discovery.mu.Lock()
	defer s.discovery.mu.Unlock()
	s.discovery.current = nil
}
