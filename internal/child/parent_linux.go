package child

import (
	"cmp"
	"os/exec"
	"syscall"
)

// DieWithParent keeps a process that is killed from leaving the command running.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, new(syscall.SysProcAttr))
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
