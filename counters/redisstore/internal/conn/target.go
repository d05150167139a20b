// Package conn reaches Redis in whatever shape it has: one node, Sentinel or a cluster.
package conn

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// PoolSize is the most connections to a node. They carry its batches and the operators' work.
const PoolSize = 32

// Options are those of redisstore.Options that concern the connection.
type Options struct {
	HangTimeout time.Duration
	TLS         func() *tls.Config
	Password    func() string
}

// Target is where a URL points.
type Target struct {
	redis.UniversalOptions
	network string // "unix", or empty for TCP
}

// Parse takes the addresses, credentials and TLS settings from a URL. Its tuning options are
// accepted and ignored, because the promises depend on ours.
func Parse(rawURL string, opts Options) (*Target, error) {
	t, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	if t.TLSConfig != nil {
		t.Dialer = tlsDialer(t.TLSConfig, opts.TLS)
	} else if opts.TLS != nil {
		return nil, errors.New("TLS settings for Redis need a rediss:// URL")
	}
	if opts.Password != nil {
		t.CredentialsProvider = func() (string, string) { return t.Username, opts.Password() }
	}
	t.MaxRetries, t.DialerRetries = -1, 1
	t.ContextTimeoutEnabled = true
	t.ReadTimeout, t.WriteTimeout, t.DialTimeout = opts.HangTimeout, opts.HangTimeout, 2*opts.HangTimeout
	t.PoolSize, t.MaxActiveConns = PoolSize, PoolSize
	t.Protocol, t.DisableIdentity = 2, true // which saves each new connection a round trip
	t.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return t, nil
}

func parseAnyForm(rawURL string) (*Target, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	var t Target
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
