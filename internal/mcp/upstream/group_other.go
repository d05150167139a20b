//go:build !unix

package upstream

import (
	"os"
	"os/exec"
	"syscall"
)

func isolate(*exec.Cmd) {}

func signalGroup(leader *os.Process, _ syscall.Signal) { _ = leader.Kill() }
