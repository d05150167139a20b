package wire

import (
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/policy"
	"github.com/tollgate/tollgate/internal/rpc"
)

// Filtered is a request that selects counters.
type Filtered interface {
	GetGrant() string
	GetSession() string
	GetServer() string
	GetCounter() string
	GetPolicy() string
}

// DecodeFilter returns a request's filter.
func DecodeFilter(req Filtered) counters.Filter {
	return counters.Filter{Policy: req.GetPolicy(), Grant: req.GetGrant(), Session: req.GetSession(), Server: req.GetServer(), Name: req.GetCounter()}
}

// EncodeCounters returns the protobuf form of counters.
func EncodeCounters(list []decision.Counter) []*tollgatev1.Counter {
	encoded := make([]*tollgatev1.Counter, len(list))
	for i, c := range list {
		encoded[i] = &tollgatev1.Counter{
			Counter:    Text(c.Key.Name),
			Scope:      rpc.Scopes.Encode(c.Key.Scope),
			Window:     durationpb.New(c.Key.Window),
			Used:       new(c.Used.Float64()),
			Policy:     Text(c.Key.Policy),
			Grant:      Text(c.Key.Grant),
			Session:    Text(c.Key.Session),
			Server:     Text(c.Key.Server),
			Tenant:     Text(c.Key.Tenant),
			By:         policy.ByValues(Text(c.Key.By)),
			Shadow:     c.Key.Shadow,
			Unreadable: c.Unreadable,
		}
		if c.HasMax {
			encoded[i].Max, encoded[i].Remaining = new(c.Max.Float64()), new(max(c.Max-c.Used, 0).Float64())
		}
	}
	return encoded
}

// Text makes text fit for a protobuf string. One invalid byte would fail the whole response.
func Text(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
