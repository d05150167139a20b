package cli

import (
	"log/slog"
	"os"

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
	if f.format == logText || f.format == logAuto && isTerminal(os.Stderr) {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
