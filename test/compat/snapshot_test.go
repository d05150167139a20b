package compat

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// snapshot is all that a Redis held at one time.
type snapshot struct {
	Taken  time.Time `json:"taken"`
	Names  names     `json:"names"`
	Values []value   `json:"values"`
}

// value is a string, a field of a hash, or a member of a sorted set.
type value struct {
	Key   string  `json:"key"`
	Type  string  `json:"type"`
	TTL   int64   `json:"ttl_seconds,omitzero"`
	Field string  `json:"field,omitzero"`
	Bytes []byte  `json:"bytes,omitzero"`
	Score float64 `json:"score,omitzero"` // a time
}

func takeSnapshot(t *testing.T, client *redis.Client, known names) snapshot {
	ctx := t.Context()
	s := snapshot{Taken: must(client.Time(ctx).Result())(t).UTC(), Names: known}
	for _, key := range must(client.Keys(ctx, "*").Result())(t) {
		if strings.Contains(key, "{history}") { // its keys depend on the time, so its package pins its format
			continue
		}
		v := value{Key: key, Type: must(client.Type(ctx, key).Result())(t), TTL: int64(must(client.TTL(ctx, key).Result())(t) / time.Second)}
		switch v.Type {
		case "string":
			v.Bytes = must(client.Get(ctx, key).Bytes())(t)
			s.Values = append(s.Values, v)
		case "hash":
			for field, text := range must(client.HGetAll(ctx, key).Result())(t) {
				v.Field, v.Bytes = field, []byte(text)
				s.Values = append(s.Values, v)
			}
		case "zset":
			for _, member := range must(client.ZRangeWithScores(ctx, key, 0, -1).Result())(t) {
				v.Field, v.Score = fmt.Sprint(member.Member), member.Score
				if holdsDigests.MatchString(key) {
					v.Field = hex.EncodeToString([]byte(v.Field))
				}
				s.Values = append(s.Values, v)
			}
		default:
			t.Fatalf("%s is a %s, which a snapshot cannot hold yet", key, v.Type)
		}
	}
	slices.SortFunc(s.Values, func(a, b value) int { return strings.Compare(a.Key+a.Field, b.Key+b.Field) })
	return s
}

// restore moves every time forward, as if the snapshot were a minute old, and changes no other byte.
func (s snapshot) restore(t *testing.T, client *redis.Client) {
	ctx := t.Context()
	shift := float64((must(client.Time(ctx).Result())(t).Sub(s.Taken) - time.Minute).Microseconds())
	for _, v := range s.Values {
		var bytes []byte
		for _, p := range v.parts() {
			if p.kind == timePart && p.number() != 0 {
				p.bytes = binary.LittleEndian.AppendUint64(nil, math.Float64bits(p.number()+shift))
			}
			bytes = append(bytes, p.bytes...)
		}
		switch v.Type {
		case "string":
			check(t, client.Set(ctx, v.Key, bytes, 0).Err())
		case "hash":
			check(t, client.HSet(ctx, v.Key, v.Field, bytes).Err())
		case "zset":
			if holdsDigests.MatchString(v.Key) {
				v.Field = string(must(hex.DecodeString(v.Field))(t))
			}
			check(t, client.ZAdd(ctx, v.Key, redis.Z{Member: v.Field, Score: v.Score + shift}).Err())
		}
		if v.TTL > 0 {
			check(t, client.Expire(ctx, v.Key, time.Duration(v.TTL)*time.Second).Err())
		}
	}
}

const day = 24 * time.Hour

var (
	attemptInKey = regexp.MustCompile(`:attempt:[0-9a-z]+$`)
	holdsDigests = regexp.MustCompile(`}:created(:shadow)?$`) // which JSON takes only in hex
	timeInJSON   = regexp.MustCompile(`"\d{4}-\d\d-\d\dT[\d:.]+Z"`)
	onlyDigits   = regexp.MustCompile(`^\d+$`)
)

// forms describes each value without what differs from run to run: the date, and random numbers.
func (s snapshot) forms() (facts []string) {
	when := func(micros float64) string {
		return fmt.Sprintf("now%+dd", time.UnixMicro(int64(micros)).Sub(s.Taken).Round(day)/day)
	}
	for _, v := range s.Values {
		// A counter's key lasts up to a slice longer than its window, which is six days here.
		ttl := (time.Duration(v.TTL) * time.Second).Round(20 * day)
		words := []string{attemptInKey.ReplaceAllString(v.Key, ":attempt:RANDOM"), v.Field, "=", v.Type, fmt.Sprintf("ttl=%dd", ttl/day)}
		if v.Type == "zset" {
			words = append(words, when(v.Score))
		}
		for _, p := range v.parts() {
			switch {
			case p.kind == textPart:
				text := onlyDigits.ReplaceAllString(timeInJSON.ReplaceAllString(string(p.bytes), "TIME"), "RANDOM")
				words = append(words, strconv.Quote(text))
			case p.kind == bytePart || p.kind == digestPart:
				words = append(words, fmt.Sprintf("%x", p.bytes))
			case p.kind == timePart && p.number() != 0:
				words = append(words, when(p.number()))
			case p.kind == randomPart && p.number() >= 1 && p.number() <= 1<<53:
				words = append(words, "RANDOM")
			default:
				words = append(words, fmt.Sprint(p.number()))
			}
		}
		facts = append(facts, strings.Join(words, " "))
	}
	return facts
}
