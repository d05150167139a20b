// Package testenv finds the programs that tests need and waits for what they do.
package testenv

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// Program returns the path of a program. If it is missing the test is skipped, except under
// CI=true, where a skipped test would pass unseen.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err == nil {
		return path
	}
	if os.Getenv("CI") == "true" {
		tb.Fatalf("%s is not installed, and CI=true forbids skipping; run scripts/test", name)
	}
	tb.Skipf("%s is not installed; scripts/test installs it", name)
	return ""
}

// Eventually polls until done holds. Its timeout is only there to end a test that would hang.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}
