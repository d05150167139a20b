package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/tollgate/tollgate/internal/document"
	"github.com/tollgate/tollgate/internal/plain"
	"github.com/tollgate/tollgate/internal/policy"
)

// validation is what validate found at one path.
type validation struct {
	Path     string            `json:"path"`
	Valid    bool              `json:"valid"`
	Problems document.Problems `json:"problems"`
	Policies []policySummary   `json:"policies"`
	Grants   []grantSummary    `json:"grants,omitempty"`
}

type policySummary struct {
	Name   string        `json:"name"`
	Shadow bool          `json:"shadow,omitzero"`
	Rules  []policy.Line `json:"rules"`
}

type grantSummary struct {
	Grant  string `json:"grant"`
	Server string `json:"server"`
	Policy string `json:"policy,omitempty"` // empty if the grant is denied
	Tenant string `json:"tenant,omitempty"`
}

func newValidate() *cobra.Command {
	var (
		out    output
		strict bool
	)
	cmd := &cobra.Command{
		Use:     "validate PATH...",
		Short:   "Report every mistake in a policy, or say what it does",
		Example: "  tollgate validate policy.yaml policies/",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			all := make([]validation, len(paths))
			for i, path := range paths {
				all[i] = validate(path, strict)
			}
			if err := printValidations(cmd.OutOrStdout(), out, all); err != nil {
				return err
			}
			if slices.ContainsFunc(all, func(v validation) bool { return !v.Valid }) {
				return errNegative
			}
			return nil
		},
	}
	out.register(cmd.Flags())
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return cmd
}

func validate(path string, strict bool) validation {
	set, problems := policy.Load(path)
	v := validation{Path: path, Valid: set != nil && (!strict || len(problems) == 0), Problems: problems}
	if !v.Valid {
		return v
	}
	for _, p := range set.Policies {
		v.Policies = append(v.Policies, policySummary{p.Name, p.Shadow, p.Summary()})
	}
	for _, b := range set.Bindings {
		g := grantSummary{Grant: b.Grant.String(), Server: b.Server.String(), Tenant: b.Tenant}
		if b.Policy != nil {
			g.Policy = b.Policy.Name
		}
		if set.GrantsDigest != "" {
			v.Grants = append(v.Grants, g)
		}
	}
	return v
}

func printValidations(w io.Writer, out output, all []validation) error {
	if out.json {
		text, err := json.Marshal(all, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		return printJSON(w, text)
	}
	for i, v := range all {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if len(v.Problems) > 0 {
			fmt.Fprintln(w, v.Problems.Error())
		}
		if err := printTable(w, v.describe); err != nil {
			return err
		}
	}
	return nil
}

func (v validation) describe(t *table) {
	verdict := []string{v.Path + " is not valid"}
	if v.Valid {
		verdict[0] = v.Path + " is valid"
	}
	for _, severity := range []document.Severity{document.Error, document.Warning} {
		if n := len(v.Problems.Only(severity)); n > 0 {
			verdict = append(verdict, plain.Count(n, string(severity)))
		}
	}
	t.row(strings.Join(verdict, ", "))

	for _, p := range v.Policies {
		t.row()
		if p.Shadow {
			t.row(fmt.Sprintf("Policy %s, in shadow mode: nothing below is enforced", p.Name))
		} else if v.Grants != nil {
			t.row("Policy " + p.Name)
		}
		t.row("TOOL", "SCOPE", "RULE")
		for _, line := range foldLines(p.Rules) {
			t.row(line.Tools, string(line.Scope), line.Does)
		}
	}
	if v.Grants != nil {
		t.row()
		t.row("GRANT", "SERVER", "POLICY", "TENANT")
	}
	for _, g := range v.Grants {
		t.row(g.Grant, g.Server, cmp.Or(g.Policy, "(denied)"), g.Tenant)
	}
}

// foldLines keeps the table short: a long run of tools that are simply allowed, denied or hidden
// becomes one line, and a tool is named once.
func foldLines(lines []policy.Line) []policy.Line {
	const longRun = 4
	var folded []policy.Line
	for previous := ""; len(lines) > 0; {
		line, run := lines[0], 1
		for run < len(lines)-1 && lines[run].Does == line.Does && !strings.Contains(line.Does, " ") {
			run++
		}
		if run >= longRun {
			line.Tools = fmt.Sprintf("%s and %d more", line.Tools, run-1)
		} else {
			run = 1
		}
		if line.Tools == previous {
			line.Tools = ""
		}
		folded, previous, lines = append(folded, line), lines[0].Tools, lines[run:]
	}
	return folded
}
