// Package localpeer runs a binary of envoyproxy/ratelimit on loopback, to compare Tollgate with it.
package localpeer

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tollgate/tollgate/internal/testkit/child"
)

// Server is a running peer.
type Server struct {
	*child.Process
	GRPCAddr, HTTPAddr string
}

// Start runs the peer on a folder of configuration files, with any further settings, and waits until it listens.
func Start(binary, configs, redisAddr string, env ...string) (*Server, error) {
	grpcPort, err := child.FreePort()
	if err != nil {
		return nil, err
	}
	httpPort, err := child.FreePort()
	if err != nil {
		return nil, err
	}
	parent := filepath.Dir(configs)
	cmd := exec.Command(binary)
	cmd.Env = append([]string{
		"LOG_LEVEL=error", "USE_STATSD=false", "REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + redisAddr,
		"RUNTIME_ROOT=" + filepath.Dir(parent), "RUNTIME_SUBDIRECTORY=" + filepath.Base(parent),
		"RUNTIME_APPDIRECTORY=" + filepath.Base(configs), "RUNTIME_WATCH_ROOT=false",
		"GRPC_HOST=127.0.0.1", fmt.Sprint("GRPC_PORT=", grpcPort),
		"HOST=127.0.0.1", fmt.Sprint("PORT=", httpPort),
		"DEBUG_HOST=127.0.0.1", "DEBUG_PORT=0",
	}, env...)
	process, err := child.Start(cmd)
	if err != nil {
		return nil, err
	}
	s := &Server{process, fmt.Sprint("127.0.0.1:", grpcPort), fmt.Sprint("127.0.0.1:", httpPort)}
	for range 1500 {
		if listens(s.GRPCAddr) && listens(s.HTTPAddr) {
			return s, nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-s.Exited():
			return nil, fmt.Errorf("%s exited:\n%s", binary, s.Output())
		}
	}
	s.Kill()
	return nil, fmt.Errorf("%s did not listen:\n%s", binary, s.Output())
}

func listens(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}
