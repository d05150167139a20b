// Package localgate builds tollgate and runs throwaway replicas on loopback, for tests and benchmarks.
package localgate

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/tollgate/tollgate/internal/testkit/child"
)

// patience only ends a wait that would hang.
const patience = time.Minute

// Server is a running `tollgate serve`.
type Server struct {
	*child.Process
	GRPCAddr, HTTPAddr string
	OpsAddr            string // empty without --ops-addr
}

// Serve starts `tollgate serve` on free ports and waits until it listens. The log level must let
// the "serving" line through, because that is where the ports are read.
func (b Binary) Serve(env []string, flags ...string) (*Server, error) {
	return b.Start(env, append([]string{"serve", "--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"}, flags...)...)
}

// Start is Serve for any command that listens.
func (b Binary) Start(env []string, args ...string) (*Server, error) {
	process, err := child.Start(b.Command(context.Background(), env, args...))
	if err != nil {
		return nil, err
	}
	s := &Server{Process: process}
	giveUp := time.After(patience)
	for !s.readAddresses() {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-s.Exited():
			return nil, fmt.Errorf("tollgate exited:\n%s", s.Output())
		case <-giveUp:
			s.Kill()
			return nil, fmt.Errorf("tollgate did not start:\n%s", s.Output())
		}
	}
	return s, nil
}

func (s *Server) readAddresses() bool {
	for line := range strings.Lines(s.Output()) {
		var entry struct {
			Msg  string `json:"msg"`
			GRPC string `json:"grpc"`
			HTTP string `json:"http"`
			Ops  string `json:"ops"`
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "serving" {
			s.GRPCAddr, s.HTTPAddr, s.OpsAddr = entry.GRPC, entry.HTTP, entry.Ops
			return true
		}
	}
	return false
}

// Stop sends SIGTERM and waits. Anything but exit status 0 is an error.
func (s *Server) Stop() error {
	if err := s.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop tollgate: %w\n%s", err, s.Output())
	}
	defer time.AfterFunc(patience, s.Kill).Stop()
	if err := s.Wait(); err != nil {
		return fmt.Errorf("stop tollgate: %w\n%s", err, s.Output())
	}
	return nil
}
