package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tollgate/tollgate/internal/testkit/child"
)

type peerOptions struct {
	location string
	env      []string
	// Those of a peer that runs already.
	pid   int
	redis string
}

func (o peerOptions) isRunning() bool {
	_, _, notAddress := net.SplitHostPort(o.location)
	_, notFile := os.Stat(o.location)
	return notAddress == nil && notFile != nil
}

// canRun is false without a peer, and where a delay would have to come between a running one and its Redis.
func (o peerOptions) canRun(s setup) bool {
	return o.location != "" && (s.delay == 0 || !o.isRunning())
}

const (
	peerDomain = "bench"
	peerConfig = `domain: ` + peerDomain + `
descriptors:
  - key: grant
    rate_limit: {unit: minute, requests_per_unit: 1000000000}
    descriptors:
      - key: tool
        rate_limit: {unit: minute, requests_per_unit: 1000000000}
`
)

// startPeer runs envoyproxy/ratelimit at its fastest settings.
func (r *rig) startPeer(opts peerOptions, dir, redisAddr string) (addr string, _ error) {
	path := opts.location
	configs := filepath.Join(dir, "peer", "config")
	if err := os.MkdirAll(configs, 0o700); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(configs, "bench.yaml"), []byte(peerConfig), 0o600); err != nil {
		return "", err
	}
	port, err := child.FreePort()
	if err != nil {
		return "", err
	}
	cmd := exec.Command(path)
	cmd.Env = []string{
		"GOGC=800", "REDIS_POOL_SIZE=2", "LOG_LEVEL=error", "USE_STATSD=false",
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + redisAddr,
		"RUNTIME_ROOT=" + dir, "RUNTIME_SUBDIRECTORY=peer", "RUNTIME_WATCH_ROOT=false",
		"GRPC_HOST=127.0.0.1", "GRPC_PORT=" + strconv.Itoa(port), "HOST=127.0.0.1", "PORT=0", "DEBUG_HOST=127.0.0.1", "DEBUG_PORT=0",
	}
	if r.delay >= 10*time.Millisecond {
		// A connection has about 128 calls in flight at most, so two no longer fill the wire. The window lets calls share writes.
		cmd.Env = append(cmd.Env, "REDIS_POOL_SIZE=8", "REDIS_PIPELINE_WINDOW=150us")
	}
	cmd.Env = append(cmd.Env, opts.env...)
	process, err := child.Start(cmd)
	if err != nil {
		return "", err
	}
	r.undo, r.meter.serverPID = append(r.undo, process.Kill), process.PID()

	addr = net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	for range 1500 {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return addr, conn.Close()
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-process.Exited():
			return "", fmt.Errorf("%s exited:\n%s", path, process.Output())
		}
	}
	return "", fmt.Errorf("%s did not listen:\n%s", path, process.Output())
}
