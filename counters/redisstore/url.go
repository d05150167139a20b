package redisstore

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

func newClient(rawURL string, timeout time.Duration) (*redis.Client, error) {
	opts, err := parseURL(rawURL, redis.ParseURL)
	if err != nil {
		return nil, err
	}
	// The URL cannot undo these: the promises depend on them.
	opts.MaxRetries = -1
	opts.ContextTimeoutEnabled = true
	opts.ReadTimeout, opts.WriteTimeout = timeout, timeout
	opts.DialerRetries = 1
	opts.Protocol = 2
	opts.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(opts), nil
}

// parseURL keeps passwords out of errors. The parsers quote pieces of their input, so an error is
// taken from parsing the masked URL.
func parseURL[T any](rawURL string, parse func(string) (*T, error)) (*T, error) {
	masked := maskURL(rawURL)
	if !strings.Contains(rawURL, "://") {
		return nil, fmt.Errorf("bad Redis URL %q: it must start with redis://, rediss:// or unix://", masked)
	}
	// An "@" past the host means that a password with "/", "?" or "#" was cut in two.
	opts, err := parse(rawURL)
	if u, _ := url.Parse(rawURL); err == nil && !strings.Contains(u.Fragment, "@") {
		return opts, nil
	}
	if _, err = parse(masked); err == nil {
		err = errors.New("special characters in the password must be percent-encoded")
	} else if syntax, ok := errors.AsType[*url.Error](err); ok {
		err = syntax.Err
	}
	return nil, fmt.Errorf("bad Redis URL %q: %s", masked, strings.TrimPrefix(err.Error(), "redis: "))
}

var (
	passwordParameter = regexp.MustCompile(`(?i)([?&;][^=&]*pass[^=&]*=)[^&]*`)
	userInfo          = regexp.MustCompile(`(?s)^([a-zA-Z]+://)?([^:/@]*:)?.*@`)
)

// maskURL works on the text, because a malformed URL must be masked too.
func maskURL(rawURL string) string {
	return userInfo.ReplaceAllString(passwordParameter.ReplaceAllString(rawURL, "${1}xxxxx"), "${1}${2}xxxxx@")
}
