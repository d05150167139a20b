package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/tollgate/tollgate/internal/testkit/child"
)

// processCPU returns a process's user and system time, to 10 ms.
func processCPU(ctx context.Context, pid int) (time.Duration, error) {
	if runtime.GOOS == "linux" { // its ps counts whole seconds
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return 0, err
		}
		return parseProcStat(string(stat))
	}
	output, err := exec.CommandContext(ctx, "ps", "-o", "time=", "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		return 0, err
	}
	return parsePSTime(string(output))
}

func parseProcStat(stat string) (time.Duration, error) {
	const (
		tick         = 10 * time.Millisecond // USER_HZ, whatever the kernel's own rate
		utime, stime = 11, 12                // counted from after the name, which may hold spaces
	)
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= stime {
		return 0, fmt.Errorf("too few fields in %q", stat)
	}
	var user, system int64
	if _, err := fmt.Sscan(fields[utime]+" "+fields[stime], &user, &system); err != nil {
		return 0, err
	}
	return time.Duration(user+system) * tick, nil
}

// parsePSTime reads the "minutes:seconds.hundredths" of macOS and the BSDs.
func parsePSTime(text string) (time.Duration, error) {
	return time.ParseDuration(strings.Replace(strings.TrimSpace(text), ":", "m", 1) + "s")
}

// processMemory returns a process's resident bytes: on Linux at their peak, and elsewhere now.
func processMemory(ctx context.Context, pid int) (bytes int64, err error) {
	if runtime.GOOS == "linux" {
		return child.PeakMemory(pid)
	}
	_, err = fmt.Sscan(outputOf(ctx, "ps", "-o", "rss=", "-p", strconv.Itoa(pid)), &bytes)
	return bytes << 10, err
}
