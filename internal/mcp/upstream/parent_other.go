//go:build !linux

package upstream

import "os/exec"

// dieWithParent needs Linux.
func dieWithParent(*exec.Cmd) {}
