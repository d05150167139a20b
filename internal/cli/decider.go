package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/decision/remote"
)

// loggedClient tells the operator why the service gave no answer, which the agent is not told.
type loggedClient struct {
	*remote.Client
	log  *slog.Logger
	warn rate.Sometimes
}

func (f *clientFlags) decider(log *slog.Logger, later *cleanups) (*loggedClient, error) {
	config, token, err := f.credentials(log, later)
	if err != nil {
		return nil, err
	}
	client, err := remote.New(f.addr, remote.Options{Timeout: f.timeout, TLS: config, Token: token})
	if err != nil {
		return nil, err
	}
	later.add(func() { _ = client.Close() })
	return &loggedClient{client, log, rate.Sometimes{Interval: 10 * time.Second}}, nil
}

func (c *loggedClient) note(err error) {
	if err != nil && !errors.Is(err, decision.ErrInvalidRequest) {
		c.warn.Do(func() { c.log.Error("the service at --addr cannot be asked", "error", err) })
	}
}

func (c *loggedClient) Check(ctx context.Context, req decision.Request) (decision.Result, error) {
	result, err := c.Client.Check(ctx, req)
	c.note(cmp.Or(err, result.Cause))
	return result, err
}

func (c *loggedClient) FilterTools(ctx context.Context, grant, server string, tools []string) ([]string, error) {
	tools, err := c.Client.FilterTools(ctx, grant, server, tools)
	c.note(err)
	return tools, err
}

func (c *loggedClient) LookupGrant(ctx context.Context, token string) (string, error) {
	grant, err := c.Client.LookupGrant(ctx, token)
	c.note(err)
	return grant, err
}
