// Package localredis runs throwaway redis-server processes on loopback, for tests and benchmarks.
package localredis

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/tollgate/tollgate/internal/child"
)

// Program is redis-server, or what REDIS_SERVER names, such as valkey-server.
func Program() string { return cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server") }

// Server is a running redis-server that saves nothing.
type Server struct {
	*child.Process
	Addr string
	args []string
}

var errPortTaken = errors.New("the port was taken")

// Start starts a server in dir on a free port, with any further redis-server arguments.
func Start(dir string, args ...string) (*Server, error) {
	for tries := 1; ; tries++ {
		port, err := child.FreePort()
		if err != nil {
			return nil, err
		}
		s := &Server{
			Addr: "127.0.0.1:" + strconv.Itoa(port),
			args: append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir, "--save", ""}, args...),
		}
		if err := s.Restart(); err == nil {
			return s, nil
		} else if !errors.Is(err, errPortTaken) || tries == 5 {
			return nil, err
		}
	}
}

// URL returns the server's address as --redis takes it.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Restart starts a server that was killed, empty, on its old port.
func (s *Server) Restart() (err error) {
	if s.Process, err = child.Start(exec.Command(Program(), s.args...)); err != nil {
		return err
	}
	giveUp := time.After(30 * time.Second)
	for !strings.Contains(strings.ToLower(s.Output()), "ready to accept connections") {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-s.Exited():
			if strings.Contains(s.Output(), "Address already in use") {
				return fmt.Errorf("%s: %w", s.Addr, errPortTaken)
			}
			return fmt.Errorf("%s exited:\n%s", Program(), s.Output())
		case <-giveUp:
			s.Kill()
			return fmt.Errorf("%s did not start:\n%s", Program(), s.Output())
		}
	}
	return nil
}
