package e2e

import (
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

func TestConnectionsAgeOut(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy, "--max-connection-age", "300ms")
	seen := map[string]bool{}
	testenv.Eventually(t, "gRPC has moved to a new connection", func() bool {
		var p peer.Peer
		_, err := g.Check(patiently(t), call("alice", "ping"), grpc.Peer(&p))
		check(t, err)
		seen[p.LocalAddr.String()] = true
		return len(seen) > 1
	})

	keeping := http.Client{Transport: &http.Transport{}}
	defer keeping.CloseIdleConnections()
	testenv.Eventually(t, "HTTP is told to close", func() bool {
		r, err := keeping.Get("http://" + g.HTTPAddr + "/healthz")
		check(t, err)
		defer r.Body.Close()
		_, err = io.Copy(io.Discard, r.Body)
		check(t, err)
		return r.Close
	})
}

func TestExcessConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy, "--max-connections", "1")
	g.expect(t, call("alice", "ping"), allowed)
	held, err := net.Dial("tcp", g.HTTPAddr)
	check(t, err)
	defer held.Close()
	for _, addr := range []string{g.HTTPAddr, g.GRPCAddr} {
		excess, err := net.Dial("tcp", addr)
		check(t, err)
		check(t, excess.SetDeadline(time.Now().Add(time.Minute)))
		if _, err := excess.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("got %v, want the connection closed", err)
		}
		check(t, excess.Close())
	}
	g.awaitLog(t, "--max-connections", "grpc")
	g.expect(t, call("alice", "ping"), allowed)

	check(t, held.Close())
	testenv.Eventually(t, "there is room again", func() bool {
		_, err := g.overHTTP().Check(patiently(t), call("alice", "ping"))
		return err == nil
	})
}
