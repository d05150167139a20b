package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/policy"
)

const shownGrants = 100

type grantList struct {
	Search string
	Listed bool // whether one has exactly that name
	Rows   []grantRow
	More   uint64
}

type grantRow struct {
	grantTraffic
	Policies           string
	Suspended, Boosted bool
}

// grants lists those that are known without reading every counter. Any other can be opened by its name.
func (c *console) grants(v *visit) {
	list, set := grantList{Search: strings.TrimSpace(v.value("q"))}, c.Engine.Policies().Compiled()
	traffic, search := byGrant(c.traffic(v, time.Hour)), strings.ToLower(list.Search)
	found := map[string]bool{}
	add := func(grant string) {
		if grant != "" && strings.Contains(strings.ToLower(grant), search) {
			found[grant] = true
		}
	}
	for grant := range set.Named() {
		add(grant)
	}
	for grant := range traffic {
		add(grant)
	}
	for _, b := range c.Engine.Boosts(v.ctx()) {
		add(b.Grant)
	}
	suspended := map[string]bool{}
	for _, s := range c.Engine.Suspensions(v.ctx()) {
		add(s.Grant)
		suspended[s.Grant] = true
	}
	some, err := c.Engine.ListCounters(v.ctx(), decision.CounterQuery{PageSize: 1000})
	v.note(err)
	for _, counter := range some.Counters {
		add(counter.Key.Grant)
	}

	for grant := range found {
		t := traffic[grant]
		list.Rows = append(list.Rows, grantRow{grantTraffic: grantTraffic{grant, t.Allowed, t.Denied}, Suspended: suspended[grant]})
	}
	slices.SortFunc(list.Rows, func(a, b grantRow) int {
		return cmp.Or(first(a.Grant == list.Search, b.Grant == list.Search), first(a.Suspended, b.Suspended), cmp.Compare(b.calls(), a.calls()), cmp.Compare(a.Grant, b.Grant))
	})
	list.Listed, list.More, list.Rows = found[list.Search], uint64(max(len(list.Rows)-shownGrants, 0)), list.Rows[:min(len(list.Rows), shownGrants)]
	for i := range list.Rows {
		row := &list.Rows[i]
		overrides, _ := c.Store.Overrides(v.ctx(), row.Grant)
		row.Policies, row.Suspended, row.Boosted = policiesOf(set, row.Grant), overrides.Suspension != nil, len(overrides.Boosts) > 0
	}
	v.show(http.StatusOK, frame{Section: grantsSection}, grantsPage(v, list))
}

// first sorts what is true before what is not.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func policiesOf(set *policy.Set, grant string) string {
	var names []string
	for b := range set.BindingsOf(grant) {
		if !slices.Contains(names, b.Policy.Name) {
			names = append(names, b.Policy.Name)
		}
	}
	return strings.Join(names, ", ")
}

type grantDetails struct {
	Name, Policies string
	counters.Overrides
	Limits    limits
	Decisions []entry
}

func (c *console) grant(v *visit) {
	g := grantDetails{Name: v.value("name")}
	if g.Name == "" || len(g.Name) > policy.MaxName {
		v.refuse(http.StatusNotFound, "No grant can have that name.")
		return
	}
	set := c.Engine.Policies().Compiled()
	overrides, err := c.Store.Overrides(v.ctx(), g.Name)
	v.note(err)
	g.Policies, g.Overrides, g.Limits = policiesOf(set, g.Name), overrides, c.limitsOf(v, set, g.Name, overrides)
	recent := c.history(v, &tollgatev1.ListDecisionsRequest{Grant: g.Name, PageSize: 20})
	g.Decisions = entries(set, recent.GetDecisions())
	v.show(http.StatusOK, frame{Section: grantsSection, Title: g.Name, Live: true}, grantPage(v, g))
}
