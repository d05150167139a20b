package policy

import (
	"fmt"
	"strings"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/humanize"
)

// Line is one thing that a policy does.
type Line struct {
	Tools string         `json:"tools"`
	Does  string         `json:"does"`
	Scope counters.Scope `json:"scope,omitempty"`
}

// Summary says what the policy does, in the file's order.
func (p *Policy) Summary() []Line {
	var lines []Line
	for _, e := range p.Entries {
		tools := e.Tools.String()
		if e.Tools.MatchesAll() {
			tools = "(every tool)"
		}
		for _, line := range e.summary() {
			line.Tools = tools
			lines = append(lines, line)
		}
	}
	if p.DefaultAllow {
		return append(lines, Line{Tools: "(any other)", Does: "allow"})
	}
	return append(lines, Line{Tools: "(any other)", Does: "deny"})
}

func (e *Entry) summary() []Line {
	if e.Hidden != nil {
		return []Line{{Does: "hide"}}
	}
	var lines []Line
	if e.Schema != nil {
		lines = append(lines, Line{Does: "require arguments that fit a schema"})
	}
	for _, p := range e.Allow {
		lines = append(lines, p.summary("allow", " if"))
	}
	for _, p := range e.Require {
		lines = append(lines, p.summary("require", ""))
	}
	for _, p := range e.DenyIf {
		lines = append(lines, p.summary("deny", " if"))
	}
	for _, p := range e.ApproveIf {
		lines = append(lines, p.summary("hold for approval (up to "+humanize.Wait(p.Timeout)+")", " if"))
	}
	for _, l := range e.Limits {
		lines = append(lines, l.summary())
	}
	if lines == nil && e.Lists {
		return []Line{{Does: "allow"}}
	}
	return lines
}

// String words the conditions for people and models.
func (p *Predicate) String() string {
	phrases := make([]string, len(p.Conditions))
	for i, c := range p.Conditions {
		phrases[i] = c.String()
	}
	if p.After != nil {
		phrases = append(phrases, p.After.String())
	}
	return strings.Join(phrases, " and ")
}

func (p *Predicate) summary(verb, joiner string) Line {
	if !p.IsEmpty() {
		verb = fmt.Sprintf("%s%s %v", verb, joiner, p)
	}
	if len(p.Unless) > 0 {
		verb += " unless allowed above"
	}
	line := Line{Does: verb + whenNote(p.When) + shadowNote(p.Shadow)}
	if p.After != nil {
		line.Scope = p.After.Mark.Counter.Scope
	}
	return line
}

func (l *Limit) summary() Line {
	does := "limit to " + l.Max.String()
	if l.CostFrom != nil {
		does = fmt.Sprintf("limit %v to %v", l.CostFrom, l.Max)
	}
	does += " " + Span(l.Counter)
	if l.Counter.Concurrent {
		does += " (up to " + humanize.Wait(l.Counter.Window) + " each)"
	}
	if l.CostFrom == nil && l.Cost != counters.One {
		does += fmt.Sprintf(", at %v a call", l.Cost)
	}
	if l.By != nil {
		does += " for each " + l.byNames()
	}
	if l.SettleFrom != nil {
		does += fmt.Sprintf(", settled from %v", l.SettleFrom)
	}
	if l.WarnAt > 0 {
		does += fmt.Sprintf(", with a warning at %v%%", 100*l.WarnAt)
	}
	if l.OnStoreError != "" {
		does += fmt.Sprintf(", %s in an outage", l.OnStoreError)
	}
	if l.Named() {
		does += ", as " + l.Counter.Name
	}
	return Line{Does: does + whenNote(l.When) + shadowNote(l.Counter.Shadow), Scope: l.Counter.Scope}
}

func whenNote(when *Predicate) string {
	if when == nil {
		return ""
	}
	return ", when " + when.String()
}

func shadowNote(shadow bool) string {
	if shadow {
		return " (shadow)"
	}
	return ""
}
