package main

import (
	"bytes"
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
)

// checkTarget calls DecisionService.Check over gRPC.
type checkTarget struct {
	pool
	requests []encoded
	// allowed is how an allowing response starts: Go writes fields in order, and the verdict is the first.
	allowed encoded
}

func dialCheck(addr string, connections int, calls []call) (_ *checkTarget, err error) {
	t := &checkTarget{requests: make([]encoded, len(calls))}
	if t.allowed, err = proto.Marshal(&tollgatev1.CheckResponse{Verdict: tollgatev1.Verdict_VERDICT_ALLOW}); err != nil {
		return nil, err
	}
	for i, c := range calls {
		t.requests[i], err = proto.Marshal(&tollgatev1.CheckRequest{
			Grant: c.grant, Tool: c.tool, Arguments: &tollgatev1.CheckRequest_ArgsJson{ArgsJson: c.argsJSON},
		})
		if err != nil {
			return nil, err
		}
	}
	if t.pool, err = dialPool(addr, connections); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *checkTarget) send(ctx context.Context, caller, i int) error {
	var reply encoded
	if err := t.of(caller).Invoke(ctx, tollgatev1.DecisionService_Check_FullMethodName, &t.requests[i], &reply); err != nil {
		return err
	}
	if bytes.HasPrefix(reply, t.allowed) {
		return nil
	}
	var response tollgatev1.CheckResponse
	if err := proto.Unmarshal(reply, &response); err != nil {
		return err
	}
	if response.GetVerdict() != tollgatev1.Verdict_VERDICT_ALLOW {
		return fmt.Errorf("every call must be allowed, but one got %v, %v: %s", response.GetVerdict(), response.GetReason(), response.GetMessage())
	}
	return nil
}
