package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tollgate/tollgate/internal/testkit/localredis"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

// The page's commands run in one shell, and each must print what the page shows below it.
func TestTheTutorialRunsAsWritten(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	steps := tutorialSteps(t, withFreePorts(string(page)))
	if len(steps) < 2 || !strings.Contains(steps[0].commands, "go install") {
		t.Fatalf("the tutorial should build its programs and then use them, but has %q", steps)
	}
	// The first step would build again what the suite already has.
	shell := openTerminal(t, tutorialPrograms(t))
	for _, step := range steps[1:] {
		shell.follow(t, step)
	}
}

// tutorialStep is an sh block, and the text block after it if there is one.
type tutorialStep struct{ commands, shown string }

func tutorialSteps(t *testing.T, page string) []tutorialStep {
	t.Helper()
	var steps []tutorialStep
	parts := strings.Split(page, "```")
	for i := 1; i < len(parts); i += 2 {
		switch language, body, _ := strings.Cut(parts[i], "\n"); {
		case language == "sh":
			steps = append(steps, tutorialStep{commands: body})
		case language == "text" && len(steps) > 0 && steps[len(steps)-1].shown == "":
			steps[len(steps)-1].shown = body
		default:
			t.Fatalf("this block is neither commands nor their output:\n%s", parts[i])
		}
	}
	return steps
}

// pattern matches the whole of the shown output. A … is any text in a line or, alone, any lines.
func (s tutorialStep) pattern() *regexp.Regexp {
	if s.shown == "" {
		return regexp.MustCompile("")
	}
	wildcards := strings.NewReplacer("\n…\n", "\n(?:.*\n)*", "…", ".*")
	return regexp.MustCompile("^" + wildcards.Replace("\n" + regexp.QuoteMeta(s.shown))[1:] + "$")
}

// withFreePorts replaces each of the page's ports. The new ones lie below the range that the kernel
// hands out, so that no other test can take one before its step.
func withFreePorts(page string) string {
	const lowest, count = 10_000, 20_000
	next := lowest + rand.IntN(count)
	var pairs []string
	for _, match := range regexp.MustCompile(`127\.0\.0\.1:(\d+)`).FindAllStringSubmatch(page, -1) {
		for next++; !canListen(next); {
			next++
		}
		// Of several pairs for one port, a Replacer uses the first.
		pairs = append(pairs, match[1], fmt.Sprint(next))
	}
	return strings.NewReplacer(pairs...).Replace(page)
}

func canListen(port int) bool {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	return err == nil && listener.Close() == nil
}

// tutorialPrograms returns a folder with what the reader has after the first step.
func tutorialPrograms(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, path := range map[string]string{
		"tollgate":     string(binary()),
		"grpcurl":      testenv.Program(t, "grpcurl"),
		"redis-server": testenv.Program(t, localredis.Program()),
	} {
		if err := os.Symlink(path, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	run(t, "go", "-C", "../..", "build", "-o", dir, "./examples/spans")
	return dir
}

// terminal is a shell in the repository's root. It ends at the first command that fails.
type terminal struct {
	input  io.Writer
	screen string // the file that gets all output
	exited chan struct{}
}

func openTerminal(t *testing.T, programs string) *terminal {
	t.Helper()
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	cmd := exec.Command(testenv.Program(t, "bash"), "-eu", "-o", "pipefail")
	cmd.Dir = "../.."
	cmd.Stdout, cmd.Stderr = screen, screen
	cmd.Env = binary().Command(t.Context(), []string{
		"PATH=" + programs + string(os.PathListSeparator) + os.Getenv("PATH"),
		"TOLLGATE_LOG_FORMAT=text",   // as on a real terminal
		"TOLLGATE_STORE_TIMEOUT=1m",  // for a loaded machine
		"OTEL_BSP_SCHEDULE_DELAY=10", // in place of five seconds
	}).Env
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	shell := &terminal{input: input, screen: screen.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(shell.exited)
	}()
	t.Cleanup(func() {
		_ = input.Close()
		<-shell.exited
	})
	// The shell also reaches the end of its input, and so this trap, if the test is killed.
	fmt.Fprintln(input, `trap 'kill -KILL $(jobs -p) 2>/dev/null' EXIT`)
	return shell
}

// follow types a step's commands, and waits until they have ended and the shown output is there.
func (s *terminal) follow(t *testing.T, step tutorialStep) {
	t.Helper()
	const prompt = "\x00"
	start := len(s.read(t))
	defer func() {
		if t.Failed() {
			t.Logf("the commands:\n%s\nprinted:\n%s\nand the page shows:\n%s", step.commands, s.read(t)[start:], step.shown)
		}
	}()
	fmt.Fprintln(s.input, step.commands+`printf '\0'`)
	pattern := step.pattern()
	testenv.Eventually(t, "the output is as shown", func() bool {
		select {
		case <-s.exited:
			t.Fatal("a command failed")
		default:
		}
		before, after, ended := strings.Cut(s.read(t)[start:], prompt)
		return ended && pattern.MatchString(before+after)
	})
}

func (s *terminal) read(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(s.screen)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
