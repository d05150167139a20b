package proxy

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
)

const (
	settleRetries    = 5
	firstSettlePause = 250 * time.Millisecond // which doubles
	maxRetrying      = 1024
	warningInterval  = 10 * time.Second
)

// settlement is what an allowed call's limits expect once it has run.
type settlement struct {
	grant, requestID, tool string
	from                   map[string]string // a counter's name to the path of its cost
}

// settler bounds what failures to settle may cost.
type settler struct {
	retrying         atomic.Int32
	noCost, notEnded rate.Sometimes
}

// settleAnswered settles the call that a response answers, if there is one and it is over.
func (p *Proxy) settleAnswered(ctx context.Context, response *mcp.Message, continues bool) {
	if due := p.aliases.take(response.ID); due != nil && !continues && !startsTask(response.Result) {
		p.settle(ctx, due, p.costs(due, response.Result))
	}
}

// startsTask reports whether a result only says that the tool has begun to run.
func startsTask(result jsontext.Value) bool {
	return rawjson.Text(result, "resultType") == "task" || rawjson.Lookup(result, "task", "taskId") != nil
}

// settleEnded frees the places of the abandoned calls of a server that has died. One that the proxy has stopped
// frees none: an agent can bring that about, and the command may be a bridge to a server that runs on.
func (p *Proxy) settleEnded(grant string, conn *upstream.Conn) {
	for _, due := range p.aliases.takeAbandoned(grant, conn) {
		if errors.Is(conn.Err(), upstream.ErrDied) {
			p.settle(context.Background(), due, nil)
		}
	}
}

func (p *Proxy) costs(due *settlement, result jsontext.Value) counters.Costs {
	return mcp.Costs(result, due.from, func(path string, err error) {
		p.settler.noCost.Do(func() {
			p.Log.Warn("a result has no usable cost, so the reservation stands", "grant", due.grant, "tool", due.tool, "path", path, "error", err)
		})
	})
}

// settle tries once before it returns, and then in the background. It does nothing without a settlement.
func (p *Proxy) settle(ctx context.Context, due *settlement, costs counters.Costs) {
	if due == nil {
		return
	}
	ctx = context.WithoutCancel(ctx)
	done := func(first bool) bool {
		settled, err := p.Gate.Settle(ctx, due.grant, due.requestID, costs)
		if first && err == nil && !settled && len(costs) > 0 {
			p.settler.notEnded.Do(func() {
				p.Log.Warn("a call outlasted --request-ttl, so the reservation stands", "grant", due.grant, "tool", due.tool)
			})
		}
		if err != nil {
			p.settler.notEnded.Do(func() {
				p.Log.Warn("a call could not be settled", "grant", due.grant, "tool", due.tool, "error", err)
			})
		}
		return err == nil || errors.Is(err, decision.ErrInvalidRequest)
	}
	if done(true) {
		return
	}
	if p.settler.retrying.Add(1) > maxRetrying {
		p.settler.retrying.Add(-1)
		return
	}
	go func() {
		defer p.settler.retrying.Add(-1)
		for try := range settleRetries {
			time.Sleep(firstSettlePause << try)
			if done(false) {
				return
			}
		}
	}()
}
