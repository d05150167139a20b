package scripts

import (
	"context"
	"strconv"
	"time"

	"github.com/tollgate/tollgate/counters"
)

// These run by themselves, so that a Redis which refuses them fails no call.
var history, tally = alone("history"), alone("tally")

// HistoryData is the field of an entry that holds what was appended.
const HistoryData = "data"

func digits[N ~int | ~int64](n N) []byte { return strconv.AppendInt(nil, int64(n), 10) }

// AppendHistory returns the run that appends entries to a stream, and trims it.
func AppendHistory(ctx context.Context, key string, entries [][]byte, maxBytes int64) Run {
	inputs := [][]byte{digits(maxBytes), digits(counters.HistoryOverhead), digits(counters.HistoryAge / time.Second)}
	return history.run(ctx, true, []string{key}, append(inputs, entries...)...)
}

// AddTally returns the run that adds to a sorted set, and trims it.
func AddTally(ctx context.Context, key string, t *counters.Tally) Run {
	inputs := [][]byte{[]byte("INCR"), digits(t.Keep), digits(t.TTL / time.Second)}
	if t.Greatest {
		inputs[0] = []byte("GT")
	}
	for member, count := range t.Counts {
		inputs = append(inputs, digits(count), []byte(member))
	}
	return tally.run(ctx, true, []string{key}, inputs...)
}
