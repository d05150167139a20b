package redisstore

import (
	"net/url"
	"strings"
	"testing"

	"github.com/tollgate/tollgate/internal/testkit/redistest"
)

// Open does not connect, so the addresses here are never dialled.

func TestBadURLsGiveOneLineThatSaysWhy(t *testing.T) {
	for rawURL, want := range map[string]string{
		"":                          "the forms are redis://",
		"cache.invalid:6379":        "the forms are redis://",
		"http://cache.invalid":      "scheme",
		"redis://cache.invalid:six": "the forms are redis://",
		"redis://cache.invalid/x":   "database number",
		"redis://cache.invalid?x=1": "unexpected option",
		"redis://cache.invalid\n":   "the forms are redis://",
		"unix://":                   "socket path",

		"redis://cache.invalid/a/b%0Ac":     "the forms are redis://",
		"redis://cache.invalid?a%0Ab=1":     "the forms are redis://",
		"redis://cache.invalid?db=1;x=2":    "the forms are redis://",
		"redis://:a/b@cache.invalid":        "percent-encoded",
		"redis://:12?a;b@cache.invalid":     "percent-encoded",
		"redis://:12#b@cache.invalid":       "percent-encoded",
		"unix://:12/b@/nowhere/redis.sock":  "percent-encoded",
		"unix://:a@b/c@/nowhere/redis.sock": "percent-encoded",
	} {
		s, err := Open(rawURL, Options{})
		if err == nil {
			_ = s.Close()
			t.Errorf("%q was accepted", rawURL)
		} else if !strings.Contains(err.Error(), want) || strings.ContainsAny(err.Error(), "\r\n") {
			t.Errorf("%q: got %q, want one line with %q", rawURL, err, want)
		}
	}
}

func TestPasswordsAreNeverShown(t *testing.T) {
	forms := []string{
		"redis://:PW@cache.invalid", "rediss://user:PW@cache.invalid:6380/2", "redis://user:PW@cache.invalid?db=1",
		"unix://:PW@/nowhere/redis.sock", "redis://:PW@cache.invalid/x", "redis://:PW@cache.invalid:six",
		"http://:PW@cache.invalid", ":PW@cache.invalid", "redis:/user:PW@cache.invalid",
		"redis://cache.invalid?password=PW", "redis://cache.invalid:6379?db=1&password=PW&x=1",
		"redis://:PW@cache.invalid?sentinel_password=PW", "cache.invalid:1,password=PW,ssl=True",
		"redis://:xPW%40cache.invalid:1",
	}
	for _, form := range forms {
		for _, middle := range []string{"", "/", "?", "#", "@", "%", "%2F", ":", " ", "\n", "@/", "/?#@%", "://", "?pass="} {
			// A start of digits passes for a port.
			for _, first := range []string{"hunter", "4711"} {
				rawURL := strings.ReplaceAll(form, "PW", first+middle+"swordfish")
				var shown string
				if s, err := Open(rawURL, Options{}); err != nil {
					shown = err.Error()
				} else {
					shown = s.String() + " at " + s.target.Addrs[0] // dial errors quote the address
					_ = s.Close()
				}
				if strings.Contains(shown, first) || strings.Contains(shown, "swordfish") || strings.Contains(shown, "\n") {
					t.Errorf("%q is shown as %q", rawURL, shown)
				}
			}
		}
	}
}

func TestAPasswordOutOfPlaceIsNotShown(t *testing.T) {
	for _, rawURL := range []string{"redis://cache.invalid:1,password=hunter2", "redis://default:hunter2"} {
		if _, err := Open(rawURL, Options{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", rawURL, err)
		}
	}
}

func TestStringKeepsAllButThePassword(t *testing.T) {
	for rawURL, want := range map[string]string{
		"redis://cache.invalid:6379/2?pool_size=4":    "redis://cache.invalid:6379/2?pool_size=4",
		"rediss://user:secret@cache.invalid":          "rediss://user:xxxxx@cache.invalid",
		"redis://cache.invalid?pool_size=99999999999": "redis://cache.invalid?pool_size=99999999999",
		"redis://secret@cache.invalid":                "redis://xxxxx@cache.invalid",
		"unix://:secret@/nowhere/redis%401.sock":      "unix://:xxxxx@/nowhere/redis%401.sock",
		"unix://:secret@/nowhere/redis.sock":          "unix://:xxxxx@/nowhere/redis.sock",
	} {
		if got := open(t, rawURL, Options{}).String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEncodedPasswordLogsIn(t *testing.T) {
	const password = "hunter/?#@%swordfish"
	server := redistest.Start(t, "--requirepass", password)
	as := func(password string) *Store {
		return open(t, "redis://"+url.UserPassword("", password).String()+"@"+server.Addr, Options{})
	}
	call := callOf(one, one, grantKey("a"))
	mustAllow(t, as(password), call)
	if _, err := as(password+"2").Charge(t.Context(), call); err == nil || strings.Contains(err.Error(), "swordfish") {
		t.Errorf("with a wrong password: got error %v, want one that does not show it", err)
	}
}
