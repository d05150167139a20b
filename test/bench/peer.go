package main

import (
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/tollgate/tollgate/test/localpeer"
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

// writePeerConfig returns the folder that both servers take.
func writePeerConfig(dir string) (configs string, _ error) {
	configs = filepath.Join(dir, "config")
	if err := os.Mkdir(configs, 0o700); err != nil {
		return "", err
	}
	return configs, os.WriteFile(filepath.Join(configs, "bench.yaml"), []byte(peerConfig), 0o600)
}

// startPeer runs envoyproxy/ratelimit at its fastest settings.
func (r *rig) startPeer(opts peerOptions, dir, redisAddr string) (addr string, _ error) {
	configs, err := writePeerConfig(dir)
	if err != nil {
		return "", err
	}
	env := []string{"GOGC=800", "REDIS_POOL_SIZE=2"}
	if r.delay >= 10*time.Millisecond {
		// A connection has about 128 calls in flight at most, so two no longer fill the wire. The window lets calls share writes.
		env = append(env, "REDIS_POOL_SIZE=8", "REDIS_PIPELINE_WINDOW=150us")
	}
	peer, err := localpeer.Start(opts.location, configs, redisAddr, append(env, opts.env...)...)
	if err != nil {
		return "", err
	}
	r.undo, r.meter.serverPID = append(r.undo, peer.Kill), peer.PID()
	return peer.GRPCAddr, nil
}
