// Package redistest starts real redis-server processes for tests.
package redistest

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/internal/localredis"
	"github.com/tollgate/tollgate/internal/testenv"
)

// Server is a redis-server that ends with the test.
type Server struct {
	*localredis.Server
	// Client is for looking at the server behind the product's back.
	Client *redis.Client
}

// Start starts a server on a free loopback port, with any further redis-server arguments.
func Start(tb testing.TB, args ...string) *Server {
	tb.Helper()
	testenv.Program(tb, localredis.Program())
	server, err := localredis.Start(tb.TempDir(), args...)
	if err != nil {
		tb.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	tb.Cleanup(func() {
		_ = client.Close()
		server.Kill()
	})
	return &Server{server, client}
}
