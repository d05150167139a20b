//go:build !linux

package child

import "os/exec"

// dieWithParent needs Linux.
func dieWithParent(*exec.Cmd) {}
