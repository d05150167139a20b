package cli

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/events/decisionlog"
	"github.com/tollgate/tollgate/internal/events/telemetry"
	"github.com/tollgate/tollgate/internal/events/webhook"
)

const standardOutput = "-"

// recordFlags says who hears of decisions.
type recordFlags struct{ decisionLog, webhook string }

func (f *recordFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.decisionLog, "decision-log", "", "append a JSON line for each decision to this `file`; - is standard output")
	flags.StringVar(&f.webhook, "approval-webhook", "", "post a Slack-style notice of each new approval request to this `URL`")
}

// openLog returns nil if there is to be none.
func (f *recordFlags) openLog(t *telemetry.Telemetry, log *slog.Logger, later *cleanups) (_ *decisionlog.Log, err error) {
	out := io.Writer(os.Stdout)
	switch f.decisionLog {
	case "":
		return nil, nil
	case standardOutput:
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a reader that has gone only costs lines
	default:
		if out, err = decisionlog.OpenFile(f.decisionLog); err != nil {
			return nil, fmt.Errorf("--decision-log: %w", err)
		}
	}
	decisions := decisionlog.New(out, log)
	later.add(decisions.Close)
	return decisions, t.Count("tollgate.decision_log.dropped", "Lines that the decision log could not write.", decisions.Dropped)
}

// startWebhook returns nil if there is to be none.
func (f *recordFlags) startWebhook(t *telemetry.Telemetry, log *slog.Logger, later *cleanups) (func(counters.Approval), error) {
	if f.webhook == "" {
		return nil, nil
	}
	sender, err := webhook.Start(f.webhook, http.DefaultTransport, log)
	if err != nil {
		return nil, fmt.Errorf("--approval-webhook: %w", err)
	}
	later.add(sender.Close)
	return sender.Notify, t.Count("tollgate.approval_notices.dropped", "Notices that the webhook did not get.", sender.Dropped)
}
