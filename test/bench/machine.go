package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/tollgate/tollgate/internal/testkit/localredis"
)

func describeMachine(ctx context.Context) string {
	return fmt.Sprintf("%s, %d cores for driver, server and Redis together, %s/%s",
		cmp.Or(cpuModel(ctx), "unknown CPU"), runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH)
}

func describeRedis(ctx context.Context) string {
	version, _, _ := strings.Cut(outputOf(ctx, localredis.Program(), "--version"), " sha=")
	return version
}

func cpuModel(ctx context.Context) string {
	if runtime.GOOS == "darwin" {
		return outputOf(ctx, "sysctl", "-n", "machdep.cpu.brand_string")
	}
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// outputOf is empty if the program fails: a missing label is no reason to give up measuring.
func outputOf(ctx context.Context, program string, args ...string) string {
	output, _ := exec.CommandContext(ctx, program, args...).Output()
	return strings.TrimSpace(string(output))
}
