//go:build !linux

package upstream

import "syscall"

// dieWithParent needs Linux.
func dieWithParent(*syscall.SysProcAttr) {}
