//go:build unix

package upstream

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/tollgate/tollgate/internal/child"
)

func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child.DieWithParent(cmd)
}

func signalGroup(leader *os.Process, signal syscall.Signal) { _ = syscall.Kill(-leader.Pid, signal) }
