package app

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tollgate/tollgate/counters/redisstore"
	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/events"
	"github.com/tollgate/tollgate/internal/events/history"
	"github.com/tollgate/tollgate/internal/mcp"
)

// Hook is the settings of a process that decides one call. It starts no telemetry, and does not watch the policies.
type Hook struct {
	Local  bool // whether Engine decides, or else Client
	Engine Engine
	Client Client
}

// Validate must pass before Open.
func (h *Hook) Validate() error {
	switch {
	case h.Local && h.Engine.Store.inMemory():
		return errors.New("give --state or --redis, since counters in memory would end with each call")
	case h.Local && h.Engine.DecisionLog == standardOutput:
		return errors.New("standard output is the client's; give --decision-log a file")
	default:
		return nil
	}
}

// Open returns a gate. Stop must be called in any case.
func (h *Hook) Open(ctx context.Context, log *slog.Logger) (_ *mcp.Gate, stop func(), _ error) {
	p := &process{log: log}
	if h.Local {
		gate, err := h.openEngine(ctx, p)
		return gate, p.stop, err
	}
	service, err := h.Client.decider(p)
	if err != nil {
		return nil, p.stop, err
	}
	return &mcp.Gate{Decider: service}, p.stop, nil
}

func (h *Hook) openEngine(ctx context.Context, p *process) (*mcp.Gate, error) {
	e := &h.Engine
	policies, err := decision.LoadPolicies(e.Policy)
	if err != nil {
		p.log.Error("the policy is broken", "error", err) // which quotes the policy, and so is not for the model
		return nil, errors.New("its policy cannot be loaded")
	}
	store, _, err := e.Store.open(p, e.Options.StoreTimeout)
	if err != nil {
		return nil, err
	}
	sinks, err := e.sinks(p, func() *decision.Policies { return policies })
	if err != nil {
		return nil, err
	}
	var bus events.Bus
	for _, sink := range sinks {
		queue := events.Start(sink)
		p.onStop(queue.Close)
		bus = append(bus, queue)
	}
	if e.keepsHistory() {
		recorder := history.NewRecorder(store, e.History, e.HistorySize, p.log)
		p.onStop(recorder.Start())
		bus = append(bus, recorder)
	}

	opts := e.Options
	opts.Store, opts.OnApprovalRequest, opts.OnWarning = store, bus.ApprovalRequested, bus.Warned
	engine := &publisher{decision.New(policies, opts), bus, p.log}
	engine.Suspensions(ctx) // which waits for the first look at them
	// A replica keeps its copy of them through an outage, but a new process has none.
	if shared, ok := store.(*redisstore.Store); ok && opts.OnStoreError != decision.Allow && !opts.Shadow {
		if _, confirmed := shared.ControlsAge(); !confirmed {
			return nil, errors.New("the Redis at --redis cannot be read")
		}
	}
	return &mcp.Gate{Decider: engine, Refused: engine.refused}, nil
}

// publisher is an engine whose decisions reach the sinks, without the cost of starting telemetry.
type publisher struct {
	*decision.Engine
	bus events.Bus
	log *slog.Logger
}

func (p *publisher) Check(ctx context.Context, req decision.Request) (decision.Result, error) {
	start := time.Now()
	result, err := p.Engine.Check(ctx, req)
	if result.Cause != nil {
		p.log.Error("the store cannot be asked", "error", result.Cause)
	}
	if err == nil && !req.DryRun {
		p.bus.Decided(ctx, &req, &result, time.Since(start))
	}
	return result, err
}

func (p *publisher) refused(ctx context.Context, req decision.Request, reason decision.Reason) {
	p.bus.Decided(ctx, &req, &decision.Result{Verdict: decision.Deny, Reason: reason}, 0)
}
