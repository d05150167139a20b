// Package decision decides whether an agent's tool call may run. An Engine joins policies to a
// counter store; the Tollgate service is one, and a Go gateway can embed its own.
package decision

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/tollgate/tollgate/counters"
)

// DefaultStoreTimeout is how long a call waits for the store unless Options say otherwise.
const DefaultStoreTimeout = 150 * time.Millisecond

// Options configures New. The zero value counts in this process's memory.
type Options struct {
	// Store keeps the counters. Engines that share one share their limits.
	Store counters.Store
	// StoreTimeout is how long a call waits for the store, queueing included.
	StoreTimeout time.Duration
}

// Engine decides calls. It is safe for concurrent use.
type Engine struct {
	opts     Options
	policies atomic.Pointer[Policies]
}

// New returns an engine that enforces the policies.
func New(policies *Policies, opts Options) *Engine {
	if opts.Store == nil {
		opts.Store = counters.NewMemory(counters.MemoryOptions{})
	}
	opts.StoreTimeout = cmp.Or(opts.StoreTimeout, DefaultStoreTimeout)
	e := &Engine{opts: opts}
	e.SetPolicies(policies)
	return e
}

// Policies returns the policies in force.
func (e *Engine) Policies() *Policies { return e.policies.Load() }

// SetPolicies swaps all policies at once. Usage is kept, and calls under way finish under the old ones.
func (e *Engine) SetPolicies(policies *Policies) { e.policies.Store(policies) }

// Check decides a call and, if it is allowed, charges it to its limits. A denial is a Result, even
// when the store fails; the only errors wrap ErrInvalidRequest.
func (e *Engine) Check(ctx context.Context, req Request) (Result, error) {
	if err := req.validate(); err != nil {
		return Result{}, err
	}
	c := call{Request: req, policy: e.Policies().set.Policies[0]}
	result := c.applyRules()
	if result.Allowed() && len(c.limits) > 0 {
		result = e.applyLimits(ctx, &c)
	}
	result.Policy, result.PolicyDigest = c.policy.Name, c.policy.Digest
	return result, nil
}
