package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"
	"golang.org/x/term"
)

type logFormat string

const (
	logAuto logFormat = "auto"
	logJSON logFormat = "json"
	logText logFormat = "text"
)

type logFlags struct {
	level  slog.Level
	format logFormat
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	f.format = logAuto
	flags.TextVar(&f.level, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	choiceVar(flags, &f.format, "log-format", "auto is text on a terminal and JSON elsewhere", logAuto, logJSON, logText)
}

func (f *logFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.level}
	log := slog.New(slog.NewJSONHandler(os.Stderr, options))
	if f.format == logText || f.format == logAuto && isTerminal(os.Stderr) {
		log = slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	redis.SetLogger(redisLogger{log})
	return log
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// redisLogger keeps go-redis, which writes a line for every failed dial, at the debug level.
type redisLogger struct{ log *slog.Logger }

func (l redisLogger) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, "go-redis", "detail", fmt.Sprintf(format, args...))
}
