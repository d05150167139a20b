package envoy

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/mcp"
)

const maxDescriptors = 100

var units = map[time.Duration]rlsv3.RateLimitResponse_RateLimit_Unit{
	time.Second: rlsv3.RateLimitResponse_RateLimit_SECOND, time.Minute: rlsv3.RateLimitResponse_RateLimit_MINUTE,
	time.Hour: rlsv3.RateLimitResponse_RateLimit_HOUR, 24 * time.Hour: rlsv3.RateLimitResponse_RateLimit_DAY,
	7 * 24 * time.Hour: rlsv3.RateLimitResponse_RateLimit_WEEK,
}

type rateLimit struct {
	rlsv3.UnimplementedRateLimitServiceServer
	gate *mcp.Gate
}

// ShouldRateLimit takes descriptors that agree for one call, so that it is charged once. Otherwise each
// is a call of its own.
func (l rateLimit) ShouldRateLimit(ctx context.Context, req *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	resp, descriptors := &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OK}, req.GetDescriptors()
	if _, err := callOf(req, descriptors); !errors.Is(err, errConflict) {
		resp.Statuses = slices.Repeat([]*rlsv3.RateLimitResponse_DescriptorStatus{l.decide(ctx, req, descriptors, resp)}, len(descriptors))
		return resp, nil
	}
	for i := range descriptors {
		resp.Statuses = append(resp.Statuses, l.decide(ctx, req, descriptors[i:i+1], resp))
	}
	return resp, nil
}

var errConflict = errors.New("a descriptor gives one key two values")

func callOf(req *rlsv3.RateLimitRequest, descriptors []*commonv3.RateLimitDescriptor) (decision.Request, error) {
	call := decision.Request{ArgsUnknown: true}
	if len(descriptors) > maxDescriptors {
		return call, errors.New("it has more than 100 descriptors")
	}
	parts := map[string]*string{"grant": &call.Grant, "tool": &call.Tool, "session": &call.Session, "server": &call.Server}
	for _, d := range descriptors {
		if req.GetHitsAddend() > 1 || d.GetHitsAddend().GetValue() > 1 || d.GetIsNegativeHits() {
			return call, errors.New("hits_addend must be 1: the policy says what a call costs")
		}
		for _, entry := range d.GetEntries() {
			if part := parts[entry.GetKey()]; part != nil && *part != "" && *part != entry.GetValue() {
				return call, errConflict
			} else if part != nil {
				*part = entry.GetValue()
			}
		}
	}
	call.Server = cmp.Or(call.Server, req.GetDomain())
	return call, nil
}

// decide puts the first denial into the response.
func (l rateLimit) decide(ctx context.Context, req *rlsv3.RateLimitRequest, descriptors []*commonv3.RateLimitDescriptor, resp *rlsv3.RateLimitResponse) *rlsv3.RateLimitResponse_DescriptorStatus {
	var result decision.Result
	var denial *mcp.Denial
	if call, err := callOf(req, descriptors); err != nil {
		denial = l.gate.RefuseUnreadable(ctx, mcp.Caller{Grant: call.Grant, Server: call.Server}, err)
	} else {
		result, denial = l.gate.Ask(ctx, call)
	}
	status := statusOf(&result)
	if denial == nil {
		return status
	}
	status.Code = rlsv3.RateLimitResponse_OVER_LIMIT
	if resp.OverallCode == rlsv3.RateLimitResponse_OK {
		resp.OverallCode, resp.RawBody, resp.ResponseHeadersToAdd = status.Code, denial.Error(new(mcp.Message)), headerValues(denial.Header())
	}
	return status
}

// statusOf describes the limit with the least room.
func statusOf(result *decision.Result) *rlsv3.RateLimitResponse_DescriptorStatus {
	status := &rlsv3.RateLimitResponse_DescriptorStatus{Code: rlsv3.RateLimitResponse_OK}
	if result.RetryAfter > 0 {
		status.DurationUntilReset = durationpb.New(result.RetryAfter)
	}
	if len(result.Limits) > 0 {
		whole := func(a counters.Amount) uint32 { return uint32(min(a/counters.One, math.MaxUint32)) }
		tightest := slices.MinFunc(result.Limits, func(a, b decision.Limit) int { return cmp.Compare(a.Remaining(), b.Remaining()) })
		status.CurrentLimit = &rlsv3.RateLimitResponse_RateLimit{Name: tightest.Counter, RequestsPerUnit: whole(tightest.Max), Unit: units[tightest.Window]}
		status.LimitRemaining = whole(tightest.Remaining())
	}
	return status
}
