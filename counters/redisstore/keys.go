package redisstore

import (
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tollgate/tollgate/counters"
)

// keyspace names keys under a prefix. Replicas of different releases share them, so the names
// never change:
//
//	PREFIX{OWNER}:SCOPE:POLICY:NAME:SECONDS[:session=S][:tenant=T][:server=S][:by=B][:shadow]
//
// The braces are a Redis Cluster hash tag, which keeps one owner's keys in one slot.
type keyspace string

func (ks keyspace) counter(k *counters.Key) string {
	var buf [160]byte
	b := ks.appendOwner(buf[:0], k)
	b = appendPart(b, ":", string(k.Scope))
	b = appendPart(b, ":", k.Policy)
	b = appendPart(b, ":", k.Name)
	b = strconv.AppendInt(append(b, ':'), int64(k.Window/time.Second), 10)
	if k.Session != "" {
		b = appendPart(b, ":session=", k.Session)
	}
	if k.Tenant != "" {
		b = appendPart(b, ":tenant=", k.Tenant)
	}
	if k.Server != "" {
		b = appendPart(b, ":server=", k.Server)
	}
	if k.By != "" {
		b = appendPart(b, ":by=", k.By)
	}
	if k.Shadow {
		b = append(b, ":shadow"...)
	}
	return string(b)
}

func (ks keyspace) appendOwner(b []byte, k *counters.Key) []byte {
	b = append(b, ks...)
	switch {
	case k.Grant != "":
		b = appendPart(b, "{g:", k.Grant)
	case k.Tenant != "":
		b = appendPart(b, "{t:", k.Tenant)
	case k.Server != "":
		b = appendPart(b, "{s:", k.Server)
	case k.Policy != "":
		b = appendPart(b, "{p:", k.Policy)
	default:
		b = append(b, "{global"...)
	}
	return append(b, '}')
}

// request names a request's record, which shares a slot with its grant's counters.
func (ks keyspace) request(k counters.RequestKey) string {
	var buf [128]byte
	b := appendPart(ks.appendOwner(buf[:0], &counters.Key{Grant: k.Grant}), ":request:", k.ID)
	if k.Shadow {
		b = append(b, ":shadow"...)
	}
	return string(b)
}

// approvals names the hash of a grant's approvals, which shares a slot with its counters.
func (ks keyspace) approvals(grant string) string {
	return string(ks.appendOwner(nil, &counters.Key{Grant: grant})) + ":approvals"
}

func (ks keyspace) approvalIndex() string { return string(ks) + "{global}:approvals" }
func (ks keyspace) suspensions() string   { return string(ks) + "{global}:suspensions" }

// attemptKey names the record of one stage of a call that spans slots.
func attemptKey(owner string, attempt int64) string {
	return owner + ":attempt:" + strconv.FormatInt(attempt, 36)
}

// ownerOf returns a key up to the end of its hash tag. Keys that agree in that share a slot.
func ownerOf(key string) string { return key[:strings.IndexByte(key, '}')+1] }

// parseCounter is the inverse of counter. It refuses any name that counter would not have made.
func (ks keyspace) parseCounter(name string) (counters.Key, bool) {
	owner, rest, _ := strings.Cut(strings.TrimPrefix(name, string(ks)), "}:")
	parts := strings.Split(rest, ":")
	if len(parts) < 4 {
		return counters.Key{}, false
	}
	seconds, _ := strconv.ParseUint(parts[3], 10, 32)
	k := counters.Key{
		Scope:  counters.Scope(unescape(parts[0])),
		Policy: unescape(parts[1]),
		Name:   unescape(parts[2]),
		Window: time.Duration(seconds) * time.Second,
	}
	if grant, ok := strings.CutPrefix(owner, "{g:"); ok {
		k.Grant = unescape(grant)
	}
	for _, part := range parts[4:] {
		switch label, value, _ := strings.Cut(part, "="); label {
		case "session":
			k.Session = unescape(value)
		case "server":
			k.Server = unescape(value)
		case "tenant":
			k.Tenant = unescape(value)
		case "by":
			k.By = unescape(value)
		case "shadow":
			k.Shadow = true
		}
	}
	return k, ks.counter(&k) == name
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// pattern returns a SCAN pattern that matches at least the filter's counters.
func (ks keyspace) pattern(f counters.Filter) string {
	start := string(ks) + "{"
	if f.Grant != "" {
		start = string(ks.appendOwner(nil, &counters.Key{Grant: f.Grant}))
	}
	return globEscaper.Replace(start) + "*"
}

// appendPart percent-encodes the separators, and whatever a terminal might act on. The set is
// spelled out because Unicode's tables change between Go releases and key names must not.
func appendPart(b []byte, label, text string) []byte {
	const hex = "0123456789ABCDEF"
	b = append(b, label...)
	for text != "" {
		plain := 0
		for plain < len(text) && ' ' < text[plain] && text[plain] < '{' && text[plain] != '%' && text[plain] != ':' {
			plain++
		}
		if b, text = append(b, text[:plain]...), text[plain:]; text == "" {
			break
		}
		r, size := utf8.DecodeRuneInString(text)
		if r <= ' ' || r == '%' || r == ':' || r == '{' || r == '}' || 0x7f <= r && r <= 0x9f || r == utf8.RuneError {
			for i := range size {
				b = append(b, '%', hex[text[i]>>4], hex[text[i]&15])
			}
		} else {
			b = append(b, text[:size]...)
		}
		text = text[size:]
	}
	return b
}

// unescape ignores a bad escape, which parseCounter's round trip catches.
func unescape(part string) string {
	text, _ := url.PathUnescape(part)
	return text
}
