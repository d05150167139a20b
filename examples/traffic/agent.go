package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/decision/remote"
)

// approvalPause is how long an agent waits before it repeats a call that a person has yet to decide.
const approvalPause = 15 * time.Second

type agent struct {
	grant, server string
	// pause is the average time between two calls.
	pause time.Duration
	// next picks a call, given the answer to the one before.
	next func(last decision.Result) call
}

type call struct {
	tool string
	args args
}

type args map[string]any

// work makes calls until ctx ends. The agent does nothing else while a call awaits approval, so it never has two waiting.
func (a agent) work(ctx context.Context, tollgate *remote.Client) error {
	var (
		current call
		last    decision.Result
	)
	for {
		pause := approvalPause
		if last.Verdict != decision.ApprovalRequired {
			current = a.next(last)
			pause = a.pause/2 + rand.N(a.pause)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		result, err := a.check(ctx, tollgate, current)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return fmt.Errorf("%s: %w", a.grant, err)
		case result.Reason == remote.ReasonUnreachable:
			log.Printf("%s: is `tollgate serve` running? %v", a.grant, result.Cause)
		default:
			last = result
		}
	}
}

func (a agent) check(ctx context.Context, tollgate *remote.Client, c call) (decision.Result, error) {
	encoded, err := json.Marshal(c.args)
	if err != nil {
		return decision.Result{}, err
	}
	return tollgate.Check(ctx, decision.Request{Grant: a.grant, Server: a.server, Tool: c.tool, Args: encoded})
}
