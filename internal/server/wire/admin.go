package wire

import (
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/policy"
	"github.com/tollgate/tollgate/internal/rpc"
)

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
			Period:     rpc.Periods.Encode(c.Key.Calendar.Period),
			Timezone:   Text(c.Key.Calendar.Zone),
			Concurrent: c.Key.Concurrent,
			Boost:      c.Boost.Float64(),
		}
		if c.HasMax {
			encoded[i].Max, encoded[i].Remaining = new(c.Max.Float64()), new(max(c.Max-c.Used, 0).Float64())
		}
	}
	return encoded
}

// EncodeApproval returns the protobuf form of an approval.
func EncodeApproval(a counters.Approval) *tollgatev1.Approval {
	return &tollgatev1.Approval{
		ApprovalId: a.ID, State: rpc.ApprovalStates.Encode(a.State),
		Grant: Text(a.Grant), Server: Text(a.Server), Policy: Text(a.Policy), Tool: Text(a.Tool), ArgsJson: a.Args, Rule: Text(a.Rule),
		RequestedAt: timestamppb.New(a.RequestedAt), ExpiresAt: timestamppb.New(a.ExpiresAt),
		ResolvedBy: Text(a.By), Note: Text(a.Note), AttrsJson: a.Attrs,
	}
}

// EncodeSuspension returns the protobuf form of a suspension.
func EncodeSuspension(s counters.Suspension) *tollgatev1.Suspension {
	encoded := &tollgatev1.Suspension{
		Grant: Text(s.Grant), GrantPattern: Text(s.GrantPattern), Reason: Text(s.Reason), SuspendedBy: Text(s.By), SuspendedAt: timestamppb.New(s.Since),
	}
	if s.Duration > 0 {
		encoded.ExpiresAt = timestamppb.New(s.Since.Add(s.Duration))
	}
	return encoded
}

// EncodeBoost returns the protobuf form of a boost.
func EncodeBoost(b counters.Boost) *tollgatev1.Boost {
	return &tollgatev1.Boost{
		Grant: Text(b.Grant), Counter: Text(b.Counter), Add: b.Add.Float64(), BoostedBy: Text(b.By),
		BoostedAt: timestamppb.New(b.Since), ExpiresAt: timestamppb.New(b.End()),
	}
}

// Text makes text fit for a protobuf string. One invalid byte would fail the whole response.
func Text(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
