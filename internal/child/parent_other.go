//go:build !linux

package child

import "os/exec"

// DieWithParent needs Linux.
func DieWithParent(*exec.Cmd) {}
