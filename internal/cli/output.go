package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tollgate/tollgate/internal/format/safetext"
)

// output prints a result for people or, with --json, for programs.
type output struct{ json bool }

func (o *output) register(flags *pflag.FlagSet) { flags.BoolVar(&o.json, "json", false, "print JSON") }

// print writes the result as JSON, or else what describe makes of it.
func (o *output) print(w io.Writer, result any, describe func(*table)) error {
	if o.json {
		return printJSON(w, result)
	}
	return printTable(w, describe)
}

// printJSON writes a protobuf message in its standard JSON form, and any other result by its tags.
func printJSON(w io.Writer, result any) error {
	return printJSONLine(w, result, jsontext.WithIndent("  "))
}

// printJSONLine is printJSON on one line, unless the options lay it out.
func printJSONLine(w io.Writer, result any, layout ...json.Options) error {
	text, err := json.Marshal(result, json.WithMarshalers(json.MarshalFunc(protojson.Marshal)),
		json.Deterministic(true), jsontext.AllowInvalidUTF8(true), json.JoinOptions(layout...))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, safetext.JSON(string(text)))
	return err
}

// table lines up columns. Every cell is made safe for the terminal, whoever wrote it.
type table struct{ w *tabwriter.Writer }

func printTable(w io.Writer, describe func(*table)) error {
	var padded strings.Builder
	t := &table{tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)}
	describe(t)
	_ = t.w.Flush() // a Builder cannot fail
	_, err := io.WriteString(w, trailingSpaces.ReplaceAllString(padded.String(), "\n"))
	return err
}

var trailingSpaces = regexp.MustCompile(` +\n`)

func (t *table) row(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = safetext.Text(cell)
	}
	fmt.Fprintln(t.w, strings.Join(safe, "\t"))
}

// field is a row that is left out if it has no value.
func (t *table) field(label, value string) {
	if value != "" {
		t.row(label, value)
	}
}

// labelled is empty if the value is.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

// spaced joins the parts that are not empty.
func spaced(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// usageBar is full only when nothing remains, and empty only when nothing is used.
func usageBar(used, limit float64) string {
	const width = 20
	filled := width
	if used < limit {
		filled = int(used / limit * width)
	}
	if used > 0 {
		filled = max(filled, 1)
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// showOrWatch prints an answer once or, to watch it, every second until the process ends, in place on a terminal.
func showOrWatch[Answer any](cmd *cobra.Command, out output, watch bool, ask func(context.Context) (Answer, error), describe func(*table, Answer)) error {
	for previous := ""; ; time.Sleep(time.Second) {
		var frame strings.Builder
		answer, err := ask(cmd.Context())
		if err == nil {
			err = out.print(&frame, answer, func(t *table) { describe(t, answer) })
		}
		switch {
		case err != nil && previous == "":
			return err
		case err != nil: // a watch outlasts an outage
			cmd.PrintErrln(safetext.Text(err.Error()))
			previous = "stale"
		case frame.String() != previous:
			previous = frame.String()
			if watch && isTerminal(os.Stdout) {
				fmt.Fprint(cmd.OutOrStdout(), "\x1b[H\x1b[2J")
			}
			_, err := io.WriteString(cmd.OutOrStdout(), previous)
			if !watch {
				return err
			}
		}
	}
}
