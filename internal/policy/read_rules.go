package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/policy/condition"
)

// This file reads the rules form into the same predicates and limits as the limits form.

type action string

const (
	actionEvaluate action = "evaluate"
	actionAllow    action = "allow"
	actionDeny     action = "deny"
	actionApprove  action = "require_approval"
)

// rules reads the rules-form keys of a tool, and reports whether it has any.
func (r reader) rules(e *Entry, tool document.Object) bool {
	if hide := tool.Get("hide"); r.Bool(hide) {
		e.Hidden = &Source{e.Pointer.To("hide"), hide.Position}
	}
	inline := isRule(tool)
	if inline {
		r.rule(e, e.Source, tool)
		r.checkInline(tool)
	} else if i := slices.IndexFunc(ruleKeys, func(key string) bool { return tool.Get(key) != nil && key != "approval_timeout" }); i >= 0 {
		r.Errorf(tool.Field(ruleKeys[i]).Key.Position, "%q applies to nothing here; move it into a rule, a predicate or a limit", ruleKeys[i])
	}
	for at, n := range r.items(tool.Get("rules"), e.Pointer.To("rules")) {
		o := r.Object(n, ruleKeys...)
		r.rule(e, at, o)
		if !isRule(o) && !r.Failed() {
			r.Warnf(n.Position, "this rule does nothing: it has no action, conditions, rate_limit or state")
		}
	}
	return inline || tool.Get("rules") != nil || tool.Get("hide") != nil
}

// checkInline refuses a setting that seems to cover the whole tool, and would cover only its inline rule.
func (r reader) checkInline(tool document.Object) {
	refuse := func(setting string, beside ...string) {
		i := slices.IndexFunc(beside, func(key string) bool { return tool.Get(key) != nil })
		if i >= 0 && tool.Get(setting) != nil {
			r.Errorf(tool.Field(setting).Key.Position, "%q would not apply to %q beside it; move it, with the rule that it is for, under rules", setting, beside[i])
		}
	}
	for _, setting := range []string{"mode", "when"} {
		refuse(setting, "schema", "require", "deny_if", "approve_if", "limits", "rules", "hide")
	}
	refuse("scope", "limits", "rules")
}

func isRule(o document.Object) bool {
	return cmp.Or(o.Get("action"), o.Get("conditions"), o.Get("rate_limit"), o.Get("state")) != nil
}

func (r reader) rule(e *Entry, at Source, o document.Object) {
	act := document.Choice(r.File, o.Get("action"), "action", actionEvaluate, actionAllow, actionDeny, actionApprove)
	when := r.when(at, o)
	defaults := r.limitSettings(o, Limit{Source: at, When: when})
	conditions := r.Items(o.Get("conditions"))
	if state := o.Get("state"); state != nil {
		if act == actionDeny || act == actionApprove {
			r.Errorf(state.Position, "a state block cannot go with action: %s; give it a rule of its own", act)
		}
		conditions = r.state(e, state, conditions, defaults)
	}
	if rate := o.Get("rate_limit"); rate != nil {
		r.rateLimit(e, rate, defaults)
	}

	e.addRule(act, r.predicate(at, o, conditions), when)
	if act != actionApprove && at != e.Source { // on the tool itself, it is the default of all its rules
		r.refuseApprovalTimeout(o)
	}
}

func (e *Entry) addRule(act action, p, when *Predicate) {
	if when != nil && (act == actionDeny || act == actionApprove) {
		p.Conditions = slices.Concat(when.Conditions, p.Conditions)
	}
	switch {
	case act == actionDeny:
		if len(p.Conditions) == 0 {
			p.Unless = e.Allow
		}
		e.DenyIf = append(e.DenyIf, p)
	case act == actionApprove:
		e.ApproveIf = append(e.ApproveIf, p)
	case len(p.Conditions) > 0:
		p.When = when
		e.Require = append(e.Require, p)
	}
	if act == actionAllow {
		e.Lists = true
		if when != nil && !when.Shadow { // a shadow rule may not let a call in
			e.Allow = append(e.Allow, when)
		}
	}
}

// when reads a rule's map of paths to regexes. It returns nil if the rule has none.
func (r reader) when(at Source, rule document.Object) *Predicate {
	n := rule.Get("when")
	if n == nil {
		return nil
	}
	if n.Kind != document.Map || len(n.Fields) == 0 {
		r.Errorf(n.Position, `expected paths and their regexes, such as {args.branch: "^main$"}`)
	}
	p := &Predicate{Source: at, Shadow: r.shadow(rule)}
	for _, field := range n.Fields {
		p.Conditions = append(p.Conditions, condition.ReadMatch(r.File, field))
	}
	return p
}

// label is a short name for a "when", whatever the order of its paths. Counters are kept under it.
func (p *Predicate) label() string {
	return fmt.Sprintf("when-%.4x", sha256.Sum256([]byte(strings.Join(p.sources(), "\x00"))))
}

// sources identifies the conditions, whatever their order.
func (p *Predicate) sources() (sources []string) {
	for _, c := range p.Conditions {
		sources = append(sources, cmp.Or(c.Source, c.Path.String()+"\x00"+c.Regex)) // as a "when" has always been named
	}
	slices.Sort(sources)
	return sources
}

var rateSyntax = regexp.MustCompile(`(?i)^\s*([^\s/]+)(?:\s+(?:calls?|requests?))?(?:\s*/\s*|\s+(?:per|an?|every)\s+)(\S.*)$`)

func (r reader) rateLimit(e *Entry, n *document.Node, l Limit) {
	if n.Kind == document.Map {
		l.Counter.Scope = cmp.Or(l.Counter.Scope, counters.ScopeSession)
		r.limit(e, n, l)
		return
	}
	parts := rateSyntax.FindStringSubmatch(n.Text)
	if parts == nil {
		r.Errorf(n.Position, "expected a rate such as 10/minute, or {max: 10, window: 60}")
		return
	}
	if monthly.MatchString(parts[2]) { // this form has no place for a period
		r.Errorf(n.Position, "months differ in length; write limits: [{max: 10, period: month}] for calendar months, or a rate in days, such as 10/30d")
		return
	}
	part := func(i int) *document.Node {
		return &document.Node{Position: n.Position, Kind: document.String, Text: parts[i]}
	}
	l.Max, l.Cost = r.maximum(part(1)), counters.One
	r.addLimit(e, l, "", r.window(part(2)))
}

// state turns a state block and the conditions on its counter into limits, and returns the other conditions.
func (r reader) state(e *Entry, n *document.Node, conditions []*document.Node, l Limit) []*document.Node {
	o := r.Object(n, stateKeys...)
	owner, counter := e.Tools.String(), r.boundedName(o.Need("counter", "spend"))
	if e.Tools.MatchesAll() {
		owner = "_global"
	}
	r.cost(&l, o)
	window := r.window(o.Need("window", "day"))
	// The name is the path less "state.", escaped so that two tools' counters cannot meet.
	name := strings.NewReplacer("%", "%25", "/", "%2F").Replace(owner) + "." + strings.NewReplacer("%", "%25", ".", "%2E").Replace(counter)

	var others []*document.Node
	path := "state." + owner + "." + counter
	for _, c := range conditions {
		if on := r.Peek(c).Get("path"); on == nil || on.Text != path {
			others = append(others, c)
			continue
		}
		l.Max = r.stateMax(c, l.Cost)
		r.addLimit(e, l, name, window)
	}
	if len(others) == len(conditions) && counter != "" {
		r.Errorf(n.Position, "nothing limits this counter; add conditions: [{path: %s, op: lte, value: 100}] to its rule", path)
	}
	return others
}

func (r reader) stateMax(n *document.Node, cost counters.Amount) counters.Amount {
	o := r.Object(n, "path", "op", "value")
	op, value := condition.ReadOp(r.File, o.Need("op", "lte")), o.Need("value", "100")
	floor, ceiling := r.amount(value, "the limit")
	switch {
	case op == condition.Lte || op == "" || value == nil:
		return floor
	case op != condition.Lt:
		r.Errorf(o.Get("op").Position, "a state counter can only be capped; write op: lte or op: lt")
	case ceiling == 0:
		if number, ok := r.Number(value); ok && number.Sign() == 0 { // anything else has its error already
			r.Errorf(value.Position, "no usage is below this; to refuse every call, write action: deny")
		}
	case cost == counters.One: // fewer than 10 calls is 9, not 9.999
		return (ceiling - 1) / counters.One * counters.One
	}
	return ceiling - 1
}
