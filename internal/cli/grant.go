package cli

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/policy"
)

func newGrant() *cobra.Command {
	cmd := &cobra.Command{Use: "grant", Short: "Manage grants", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(newGrantNew(), newGrantSuspend(), newGrantResume())
	return cmd
}

const newTokenText = `The token. It is not kept, so give it to the agent now:

  %s

Add this under tokens: in grants.yaml:

  - %s

If no entry under grants: matches the grant yet, add one there, such as {grant: %q, policy: %q}.
`

func newGrantNew() *cobra.Command {
	var (
		policyName string
		out        output
	)
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Make a bearer token for a grant, and its entry for grants.yaml",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, words []string) error {
			name := words[0]
			if strings.TrimSpace(name) == "" || len(name) > policy.MaxName || !utf8.ValidString(name) {
				return fmt.Errorf("a grant's name is text of 1 to %d bytes", policy.MaxName)
			}
			token := "tg_" + strings.ToLower(rand.Text()+rand.Text())
			sum := sha256.Sum256([]byte(token))
			hash := hex.EncodeToString(sum[:])
			grant := policy.Literal(name)
			tokenEntry := fmt.Sprintf("{grant: %q, token_sha256: %q}", grant, hash)
			if out.json {
				entry := fmt.Sprintf("{grant: %q, policy: %q, token_sha256: %q}", grant, policyName, hash)
				return printJSON(cmd.OutOrStdout(), map[string]string{"grant": name, "token": token, "token_sha256": hash, "token_entry": tokenEntry, "entry": entry})
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), newTokenText, token, tokenEntry, grant, policyName)
			return err
		},
	}
	cmd.Flags().StringVar(&policyName, "policy-name", policy.DefaultName, "the `name` of the grant's policy in its folder")
	out.register(cmd.Flags())
	return cmd
}

func newGrantSuspend() *cobra.Command {
	var reason, duration string
	var c client
	cmd := &cobra.Command{
		Use:     "suspend GRANT",
		Short:   "Deny every call of a grant, on every replica",
		Example: `  tollgate grant suspend support-bot --reason "stuck in a loop" --duration 1h`,
		Args:    cobra.ExactArgs(1),
		RunE: c.connected(func(cmd *cobra.Command, words []string) error {
			req := &tollgatev1.SuspendGrantRequest{Grant: words[0], Reason: reason}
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
			return c.print(cmd.OutOrStdout(), resp, func(t *table) { describeSuspension(t, resp.GetSuspension()) })
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, for other operators; the agent is not told")
	cmd.Flags().StringVar(&duration, "duration", "", "how long, such as 30m or 7d; until it is resumed by default")
	c.register(cmd.Flags())
	return cmd
}

func newGrantResume() *cobra.Command {
	var c client
	cmd := &cobra.Command{
		Use:   "resume GRANT",
		Short: "End a grant's suspension",
		Args:  cobra.ExactArgs(1),
		RunE: c.connected(func(cmd *cobra.Command, words []string) error {
			resp, err := c.admin.ResumeGrant(cmd.Context(), &tollgatev1.ResumeGrantRequest{Grant: words[0]})
			if err != nil {
				return err
			}
			outcome := " is resumed."
			if !resp.GetResumed() {
				outcome = " was not suspended."
			}
			err = c.print(cmd.OutOrStdout(), resp, func(t *table) { t.row(words[0] + outcome) })
			return cmp.Or(err, negativeUnless(resp.GetResumed())) // the name may be misspelt
		}),
	}
	c.register(cmd.Flags())
	return cmd
}

func describeSuspension(t *table, s *tollgatev1.Suspension) {
	text := s.GetGrant() + " until it is resumed"
	if end := s.GetExpiresAt(); end != nil {
		text = s.GetGrant() + " until " + end.AsTime().Format(time.RFC3339)
	}
	if s.GetSuspendedBy() != "" {
		text += ", by " + s.GetSuspendedBy()
	}
	if s.GetReason() != "" {
		text += ": " + s.GetReason()
	}
	t.row("suspended", text)
}
