package policy

import (
	"cmp"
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
	refuse("mode", "schema", "require", "deny_if", "approve_if", "limits", "rules", "hide")
	refuse("scope", "limits", "rules")
}

func isRule(o document.Object) bool {
	return cmp.Or(o.Get("action"), o.Get("conditions"), o.Get("rate_limit"), o.Get("state")) != nil
}

func (r reader) rule(e *Entry, at Source, o document.Object) {
	act := document.Choice(r.File, o.Get("action"), "action", actionEvaluate, actionAllow, actionDeny, actionApprove)
	defaults := r.limitSettings(o, Limit{Source: at})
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

	switch predicate := r.predicate(at, o, conditions); {
	case act == actionDeny:
		e.DenyIf = append(e.DenyIf, predicate)
	case act == actionApprove:
		e.ApproveIf = append(e.ApproveIf, predicate)
	case len(conditions) > 0:
		e.Require = append(e.Require, predicate)
	}
	if act != actionApprove && at != e.Source { // on the tool itself, it is the default of all its rules
		r.refuseApprovalTimeout(o)
	}
	e.Lists = e.Lists || act == actionAllow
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
