package wire

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tollgate/tollgate/counters"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/rpc"
)

// EncodeApproval returns the protobuf form of an approval.
func EncodeApproval(a counters.Approval) *tollgatev1.Approval {
	return &tollgatev1.Approval{
		ApprovalId: a.ID, State: rpc.ApprovalStates.Encode(a.State),
		Grant: Text(a.Grant), Server: Text(a.Server), Policy: Text(a.Policy), Tool: Text(a.Tool), ArgsJson: a.Args, Rule: Text(a.Rule),
		RequestedAt: timestamppb.New(a.RequestedAt), ExpiresAt: timestamppb.New(a.ExpiresAt),
		ResolvedBy: Text(a.By), Note: Text(a.Note),
	}
}

// EncodeSuspension returns the protobuf form of a suspension.
func EncodeSuspension(s counters.Suspension) *tollgatev1.Suspension {
	encoded := &tollgatev1.Suspension{Grant: Text(s.Grant), Reason: Text(s.Reason), SuspendedBy: Text(s.By), SuspendedAt: timestamppb.New(s.Since)}
	if s.Duration > 0 {
		encoded.ExpiresAt = timestamppb.New(s.Since.Add(s.Duration))
	}
	return encoded
}
