package localredis

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// waitTimeout bounds a command, and the forming of a cluster or a group.
const waitTimeout = time.Minute

func (s *Server) dial() *redis.Client {
	return redis.NewClient(&redis.Options{
		Addr: s.Addr, Protocol: 2, DisableIdentity: true, MaxRetries: -1, DialerRetries: 1,
		ContextTimeoutEnabled: true, ReadTimeout: waitTimeout,
	})
}

// do runs one command on a connection of its own, so that a Server needs no closing.
func (s *Server) do(ctx context.Context, args ...any) *redis.Cmd {
	client := s.dial()
	defer func() { _ = client.Close() }()
	return client.Do(ctx, args...)
}

// await repeats a command until its printed reply holds a text so many times.
func (s *Server) await(ctx context.Context, times int, text string, command ...any) error {
	client := s.dial()
	defer func() { _ = client.Close() }()
	for {
		reply, err := client.Do(ctx, command...).Result()
		if strings.Count(fmt.Sprint(reply), text) >= times {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("%s: %v never said %q, but %v: %w", s.Addr, command, text, []any{reply, err}, ctx.Err())
		}
	}
}

func (s *Server) running() bool {
	select {
	case <-s.Exited():
		return false
	default:
		return true
	}
}

func kill(servers ...*Server) {
	for _, s := range servers {
		if s != nil {
			s.Kill()
		}
	}
}

// ask puts a question to the first node that still runs.
func (c *Cluster) ask(ctx context.Context, args ...any) *redis.Cmd {
	return c.Nodes[max(slices.IndexFunc(c.Nodes, (*Server).running), 0)].do(ctx, args...)
}
