package redisstore

import (
	"context"
	_ "embed"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed prelude.lua
	preludeLua string
	//go:embed log.lua
	logLua string
	//go:embed charge.lua
	chargeLua string
	//go:embed decide.lua
	decideLua string
	//go:embed record.lua
	recordLua string
	//go:embed settle.lua
	settleLua string
	//go:embed approval.lua
	approvalLua string
	//go:embed approve.lua
	approveLua string
	//go:embed index.lua
	indexLua string
	//go:embed suspend.lua
	suspendLua string

	chargeScript  = newScript(logLua + chargeLua + recordLua + approvalLua + decideLua)
	settleScript  = newScript(logLua + recordLua + settleLua)
	approveScript = newScript(approvalLua + approveLua)
	indexScript   = newScript(indexLua)
	suspendScript = newScript(suspendLua)
)

type script struct{ source, sha string }

func newScript(body string) *script {
	return &script{preludeLua + body, redis.NewScript(preludeLua + body).Hash()}
}

// scriptCmd is a script run that go-redis must not repeat: left to itself, it sends a script again
// when the reply is lost, and that would charge twice.
type scriptCmd struct{ *redis.Cmd }

func (scriptCmd) NoRetry() bool { return true }

type scriptForm bool

const (
	bySHA    scriptForm = false
	bySource scriptForm = true
)

func (s *script) command(ctx context.Context, form scriptForm, keys []string, inputs ...[]byte) scriptCmd {
	args := make([]any, 0, 3+len(keys)+len(inputs))
	if form == bySource {
		args = append(args, "eval", s.source, len(keys))
	} else {
		args = append(args, "evalsha", s.sha, len(keys))
	}
	for _, key := range keys {
		args = append(args, key)
	}
	for _, input := range inputs {
		args = append(args, input)
	}
	return scriptCmd{redis.NewCmd(ctx, args...)}
}

// runOnce runs a script at most once. NOSCRIPT proves that it did not run.
func runOnce(ctx context.Context, client redis.UniversalClient, command func(scriptForm) scriptCmd) scriptCmd {
	cmd := command(bySHA)
	if err := client.Process(ctx, cmd); redis.HasErrorPrefix(err, "NOSCRIPT") {
		cmd = command(bySource)
		_ = client.Process(ctx, cmd)
	}
	return cmd
}

// migrationPause is how long to wait for a slot whose keys are on two nodes.
const migrationPause = 5 * time.Millisecond

// run is runOnce, but waits out a slot's migration.
func (s *script) run(ctx context.Context, client redis.UniversalClient, keys []string, input []byte) scriptCmd {
	command := func(form scriptForm) scriptCmd { return s.command(ctx, form, keys, input) }
	for {
		if cmd := runOnce(ctx, client, command); !redirected(cmd.Err()) || ctx.Err() != nil {
			return cmd
		}
		time.Sleep(migrationPause)
	}
}

// clock replaces Redis's time in tests. It is nil otherwise.
type clock func() time.Time

// newInput starts a script's input as prelude.lua expects it.
func (c clock) newInput() []byte { return c.appendInput(make([]byte, 0, 256)) }

func (c clock) appendInput(b []byte) []byte {
	var now int64
	if c != nil {
		now = c().UnixMicro()
	}
	return appendNumbers(b, now, randomNumber())
}

// randomNumber is exact in a double.
func randomNumber() int64 { return rand.Int64N(1 << 53) }

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(float64(n)))
	}
	return b
}

func readNumber(b []byte) int64 { return int64(math.Float64frombits(binary.LittleEndian.Uint64(b))) }
