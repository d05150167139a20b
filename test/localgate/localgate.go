// Package localgate builds tollgate and runs throwaway replicas on loopback, for tests and benchmarks.
package localgate

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/tollgate/tollgate/internal/testkit/child"
)

// waitTimeout only ends a wait that would hang.
const waitTimeout = time.Minute

// Server is a running `tollgate serve`.
type Server struct {
	*child.Process
	GRPCAddr, HTTPAddr string
	OpsAddr            string // empty without --ops-addr
}

// Serve starts `tollgate serve` on free ports and waits until it listens. The log level must let
// the "serving" line through, because that is where the ports are read.
func (b Binary) Serve(env []string, flags ...string) (*Server, error) {
	return b.Start(env, serveArgs(flags)...)
}

func serveArgs(flags []string) []string {
	return append([]string{"serve", "--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"}, flags...)
}

// ServeUnread is Serve with a standard error that is, once it listens, a full pipe that nobody reads.
func (b Binary) ServeUnread(env []string, flags ...string) (*Server, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	closePipe := func() {
		_ = reader.Close()
		_ = writer.Close()
	}
	cmd := b.Command(context.Background(), env, serveArgs(flags)...)
	cmd.Stderr = writer
	process, err := child.Start(cmd)
	if err != nil {
		closePipe()
		return nil, err
	}
	go func() {
		<-process.Exited()
		_ = writer.Close()
	}()
	defer time.AfterFunc(waitTimeout, process.Kill).Stop()
	s := &Server{Process: process}
	var log strings.Builder
	for lines := bufio.NewScanner(reader); !s.readAddresses(log.String()); fmt.Fprintln(&log, lines.Text()) {
		if !lines.Scan() {
			process.Kill()
			closePipe()
			return nil, fmt.Errorf("tollgate did not start:\n%s", &log)
		}
	}
	// More than a pipe holds, so the write lasts until the reader is closed.
	go func() { _, _ = writer.Write(make([]byte, 2<<20)) }()
	go func() {
		<-process.Exited()
		closePipe()
	}()
	return s, nil
}

// Start is Serve for any command that listens.
func (b Binary) Start(env []string, args ...string) (*Server, error) {
	process, err := child.Start(b.Command(context.Background(), env, args...))
	if err != nil {
		return nil, err
	}
	s := &Server{Process: process}
	giveUp := time.After(waitTimeout)
	for !s.readAddresses(s.Output()) {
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

func (s *Server) readAddresses(log string) bool {
	for line := range strings.Lines(log) {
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
	defer time.AfterFunc(waitTimeout, s.Kill).Stop()
	if err := s.Wait(); err != nil {
		return fmt.Errorf("stop tollgate: %w\n%s", err, s.Output())
	}
	return nil
}
