package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/internal/testkit/localredis"
)

// rig is a setup that runs.
type rig struct {
	pool  pool
	meter meter
	undo  []func()
}

func (r *rig) start(s setup, opts *options, parent string) error {
	addr, err := r.startServer(s, opts, parent)
	if err == nil {
		r.pool, err = dialPool(addr, opts.connections)
		r.undo = append(r.undo, r.pool.close)
	}
	return err
}

func (r *rig) startServer(s setup, opts *options, parent string) (addr string, _ error) {
	if s.peer && opts.peer.isRunning() {
		if r.meter.serverPID = opts.peer.pid; opts.peer.redis != "" {
			r.watch(opts.peer.redis)
		}
		return opts.peer.location, nil
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return "", err
	}
	redisAddr, err := r.startRedis(dir, s.shards)
	if err != nil {
		return "", err
	} else if s.peer {
		return r.startPeer(opts.peer.location, dir, redisAddr)
	}

	policy := filepath.Join(dir, "policy.json")
	if err := os.WriteFile(policy, []byte(s.policy), 0o600); err != nil {
		return "", err
	}
	gate, err := opts.binary.Serve(r.tracing(s.traced), append([]string{"--policy", policy, "--redis", "redis://" + redisAddr}, opts.serveFlags...)...)
	if err != nil {
		return "", err
	}
	r.undo, r.meter.serverPID = append(r.undo, gate.Kill), gate.PID()
	return gate.GRPCAddr, nil
}

func (r *rig) startRedis(dir string, shards int) (addr string, _ error) {
	var nodes []*localredis.Server
	if shards > 1 {
		cluster, err := localredis.StartCluster(dir, shards, 0)
		if err != nil {
			return "", err
		}
		nodes = cluster.Nodes
	} else {
		node, err := localredis.Start(dir)
		if err != nil {
			return "", err
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		r.undo = append(r.undo, node.Kill)
		r.watch(node.Addr)
	}
	return nodes[0].Addr, nil
}

func (r *rig) watch(redisAddr string) {
	client := redis.NewClient(&redis.Options{Addr: redisAddr})
	r.undo, r.meter.redis = append(r.undo, func() { _ = client.Close() }), append(r.meter.redis, client)
}

// tracing starts a collector that drops what it gets, and returns the variables that lead there.
func (r *rig) tracing(share float64) (env []string) {
	if share == 0 {
		return nil
	}
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { _, _ = io.Copy(io.Discard, req.Body) }))
	r.undo = append(r.undo, collector.Close)
	return []string{
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + collector.URL + "/v1/traces",
		"OTEL_TRACES_SAMPLER=parentbased_traceidratio", fmt.Sprint("OTEL_TRACES_SAMPLER_ARG=", share),
	}
}

func (r *rig) close() {
	for _, undo := range slices.Backward(r.undo) {
		undo()
	}
}
