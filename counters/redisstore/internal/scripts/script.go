// Package scripts holds the Lua that runs in Redis, and the Go that speaks to it. A call is a step and a
// list of operations. Each kind of operation is a Go file and a Lua file of the same name.
package scripts

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/redis/go-redis/v9"
)

//go:embed *.lua alone
var files embed.FS

// loader gives Redis's Lua the require that it lacks. A module that a run does not need is never started.
const loader = `local modules, loaded = {}, {}
local function require(name)
  loaded[name] = loaded[name] or modules[name]()
  return loaded[name]
end
`

var (
	// A full Redis refuses ordinary before it has written anything.
	ordinary = link("#!lua")
	urgent   = link("#!lua flags=allow-oom")
)

type script struct{ source, sha string }

// alone returns a script that is no module. It is small enough to send whole.
func alone(name string) script {
	text, _ := files.ReadFile("alone/" + name + ".lua") // what is embedded can be read
	return script{source: "#!lua\n" + string(text)}
}

func link(shebang string) script {
	var source strings.Builder
	source.WriteString(shebang + "\n" + loader)
	modules, _ := fs.Glob(files, "*.lua")
	for _, name := range modules {
		text, _ := files.ReadFile(name)
		fmt.Fprintf(&source, "function modules.%s()\n%send\n", strings.TrimSuffix(name, ".lua"), text)
	}
	source.WriteString("return require 'main'\n")
	return script{source.String(), redis.NewScript(source.String()).Hash()}
}

// Load has a node learn the scripts, by running them on no calls. If that fails, the first call does it.
func Load(ctx context.Context, node *redis.Client) {
	for _, s := range []script{ordinary, urgent} {
		_ = node.Process(ctx, s.run(ctx, true, nil, Clock(nil).input(), input{}.index(0).flag(true)))
	}
}

// Run is a run of a script that go-redis must not repeat: left to itself, it sends a script again when
// the reply is lost, and that would charge twice.
type Run struct{ *redis.Cmd }

// NoRetry implements redis.Cmder.
func (Run) NoRetry() bool { return true }

// Forgotten reports whether Redis did not know the script, which proves that it did not run.
func (r Run) Forgotten() bool { return redis.HasErrorPrefix(r.Err(), "NOSCRIPT") }

func (s *script) run(ctx context.Context, withSource bool, keys []string, inputs ...[]byte) Run {
	args := append(make([]any, 0, 3+len(keys)+len(inputs)), "evalsha", s.sha, len(keys))
	if withSource {
		args[0], args[1] = "eval", s.source
	}
	for _, key := range keys {
		args = append(args, key)
	}
	for _, input := range inputs {
		args = append(args, input)
	}
	return Run{redis.NewCmd(ctx, args...)}
}
