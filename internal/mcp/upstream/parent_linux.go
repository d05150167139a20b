package upstream

import (
	"cmp"
	"os/exec"
	"syscall"
)

// dieWithParent keeps a process that is killed from leaving the command running.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, new(syscall.SysProcAttr))
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
