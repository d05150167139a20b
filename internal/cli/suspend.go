package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/format/safetext"
)

// grantNamed returns the grant among a command's words, or nothing if a pattern stands in its place.
func grantNamed(words []string, pattern string) (string, error) {
	if len(words) > 1 || (len(words) == 1) == (pattern != "") {
		return "", errors.New("give either one grant, or --pattern with a pattern in quotes")
	}
	return strings.Join(words, ""), nil
}

func newGrantSuspend() *cobra.Command {
	var pattern, reason, duration string
	var c client
	cmd := &cobra.Command{
		Use:   "suspend {GRANT | --pattern PATTERN}",
		Short: "Deny every call of a grant, or of all that match a pattern, on every replica",
		Example: `  tollgate grant suspend support-bot --reason "stuck in a loop" --duration 1h
  tollgate grant suspend --pattern 'eng-*'`,
		RunE: c.connected(func(cmd *cobra.Command, words []string) error {
			grant, err := grantNamed(words, pattern)
			if err != nil {
				return err
			} else if strings.Contains(grant, "*") {
				return fmt.Errorf(`nothing was suspended: to stop the grants that match, give --pattern '%s', in which \* stands for a star itself`, grant)
			}
			req := &tollgatev1.SuspendGrantRequest{Grant: grant, GrantPattern: pattern, Reason: reason}
			if duration != "" {
				d, err := document.ParseDuration(duration)
				if err != nil {
					return err
				} else if d == 0 {
					return errors.New("--duration must be above zero; leave it out for no end")
				}
				req.Duration = durationpb.New(d)
			}
			resp, err := c.admin.SuspendGrant(cmd.Context(), req)
			if err != nil {
				return err
			}
			for _, warning := range resp.GetWarnings() {
				cmd.PrintErrln("warning:", safetext.Text(warning))
			}
			return c.print(cmd.OutOrStdout(), resp, func(t *table) { describeSuspension(t, resp.GetSuspension()) })
		}),
	}
	cmd.Flags().StringVar(&pattern, "pattern", "", "suspend every grant that matches this `pattern`, written as in grants.yaml")
	cmd.Flags().StringVar(&reason, "reason", "", "why, for other operators; the agent is not told")
	cmd.Flags().StringVar(&duration, "duration", "", "how long, such as 30m or 7d; until it is resumed by default")
	c.register(cmd.Flags())
	return cmd
}

func newGrantResume() *cobra.Command {
	var pattern string
	var c client
	cmd := &cobra.Command{
		Use:   "resume {GRANT | --pattern PATTERN}",
		Short: "End the suspension of a grant or a pattern",
		RunE: c.connected(func(cmd *cobra.Command, words []string) error {
			grant, err := grantNamed(words, pattern)
			if err != nil {
				return err
			}
			// A name with a star is sent as it is, since the API can suspend one.
			resp, err := c.admin.ResumeGrant(cmd.Context(), &tollgatev1.ResumeGrantRequest{Grant: grant, GrantPattern: pattern})
			if err != nil {
				return err
			}
			outcome, still := " was not suspended.", resp.GetStillSuspended()
			switch {
			case resp.GetResumed() && still == nil:
				outcome = " is resumed."
			case !resp.GetResumed() && strings.Contains(grant, "*"):
				outcome = " was not suspended as a name. To resume a pattern, give --pattern."
			case still != nil:
				outcome = fmt.Sprintf(" stays suspended until you resume --pattern '%s'.", still.GetGrantPattern())
			}
			err = c.print(cmd.OutOrStdout(), resp, func(t *table) { t.row(suspendedName(grant, pattern) + outcome) })
			return cmp.Or(err, negativeUnless(resp.GetResumed() && still == nil)) // the name may be misspelt
		}),
	}
	cmd.Flags().StringVar(&pattern, "pattern", "", "resume this `pattern`, written as it was suspended")
	c.register(cmd.Flags())
	return cmd
}

func suspendedName(grant, pattern string) string { return cmp.Or(grant, "the pattern "+pattern) }

func describeSuspension(t *table, s *tollgatev1.Suspension) {
	until := "it is resumed"
	if end := s.GetExpiresAt(); end != nil {
		until = end.AsTime().Format(time.RFC3339)
	}
	t.row("suspended", suspendedName(s.GetGrant(), s.GetGrantPattern())+" until "+until+labelled(", by ", s.GetSuspendedBy())+labelled(": ", s.GetReason()))
}
