package decision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/policy"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

// Counter is a counter's usage under the policies in force.
type Counter struct {
	counters.Usage
	// Max is the smallest maximum on the counter, if HasMax; no limit may use it any more.
	Max    counters.Amount
	HasMax bool
	// Boost is the part of Max that an operator has added for a while.
	Boost counters.Amount
}

// CounterQuery asks for a page of counters.
type CounterQuery struct {
	Filter counters.Filter
	// IncludeShared adds, after the own counters of the filter's grant, the shared ones that its calls pay.
	// Their Max is the one that this grant is held to.
	IncludeShared bool
	// PageSize is 100 by default and at most 1,000.
	PageSize int
	// PageToken is the previous page's NextPageToken.
	PageToken string
}

// CounterPage is a page of counters. It may be short without being the last.
type CounterPage struct {
	Counters      []Counter
	NextPageToken string // empty on the last page
}

// ListCounters returns counters that have usage in their current window. A query for one grant may
// leave out counters that its policies no longer use.
func (e *Engine) ListCounters(ctx context.Context, query CounterQuery) (CounterPage, error) {
	if query.PageSize < 0 {
		return CounterPage{}, errNegativePage
	}
	list := e.list
	if query.IncludeShared && query.Filter.Grant != "" {
		list = e.listWithShared
	}
	page, err := list(ctx, selection{query.Filter.Grant, query.Filter}, query.PageToken, min(cmp.Or(query.PageSize, defaultPageSize), maxPageSize))
	if errors.Is(err, counters.ErrBadCursor) {
		err = invalid(err)
	}
	found := e.withMaxima(ctx, slices.DeleteFunc(page.Counters, isWarned), query.Filter.Grant)
	if query.Filter.Grant != "" { // a scan also finds what only other grants share
		found = slices.DeleteFunc(found, func(c Counter) bool { return c.Key.Grant == "" && !c.HasMax })
	}
	return CounterPage{found, page.Next}, err
}

// selection is a filter, and the grant, if any, whose policies say which keys it can select.
type selection struct {
	grant  string
	filter counters.Filter
}

// These start page tokens. No store's token has a colon.
const (
	sharedToken = "shared:" // the grant's own counters are done
	directToken = "keys:"   // the listing does not scan
)

// listWithShared joins two listings, so that neither scans because the other must.
func (e *Engine) listWithShared(ctx context.Context, s selection, token string, size int) (page counters.Page, err error) {
	token, ownDone := strings.CutPrefix(token, sharedToken)
	if !ownDone {
		page, err = e.list(ctx, s, token, size)
		if err != nil || page.Next != "" {
			return page, err
		}
		token = ""
	}
	if len(page.Counters) == size {
		return counters.Page{Counters: page.Counters, Next: sharedToken}, nil
	}
	s.filter.Grant, s.filter.Shared = "", true
	shared, err := e.list(ctx, s, token, size-len(page.Counters))
	page.Counters = append(page.Counters, shared.Counters...)
	if shared.Next != "" {
		page.Next = sharedToken + shared.Next
	}
	return page, err
}

// list reads a grant's keys directly where the policies determine them, however many others there are.
func (e *Engine) list(ctx context.Context, s selection, token string, size int) (counters.Page, error) {
	offset, direct := strings.CutPrefix(token, directToken)
	if s.grant == "" || token != "" && !direct {
		return e.opts.Store.List(ctx, s.filter, token, size)
	}
	keys, complete := e.Policies().keysOf(s, e.opts.Shadow)
	if !complete {
		return e.opts.Store.List(ctx, s.filter, "", size)
	}
	at, err := strconv.Atoi(cmp.Or(offset, "0"))
	if err != nil || at < 0 {
		return counters.Page{}, counters.ErrBadCursor
	}

	var page counters.Page
	// What is read beyond the page is read again for the next, so the steps start small.
	for step := size + 1; at < len(keys); at, step = at+step, min(2*step, maxPageSize) {
		usages, err := e.opts.Store.Read(ctx, keys[at:min(at+step, len(keys))])
		if err != nil {
			return counters.Page{}, err
		}
		page.Counters = append(page.Counters, usages...)
		if len(page.Counters) > size {
			page.Next = directToken + strconv.Itoa(at+slices.Index(keys[at:], page.Counters[size].Key))
			page.Counters = page.Counters[:size]
			break
		}
	}
	return page, nil
}

// keyListing is the keys that a selection can have.
type keyListing struct {
	selection
	shadow bool
	keys   []counters.Key
}

// keysOf keeps its last answer, which the listing's next page asks for again.
func (p *Policies) keysOf(s selection, shadow bool) (keys []counters.Key, complete bool) {
	if last := p.lastListing.Load(); last != nil && last.selection == s && last.shadow == shadow {
		return last.keys, true
	}
	keys, complete = policy.SetOf(p).KeysOf(s.grant, s.filter)
	if shadow {
		keys = withShadowTwins(keys)
	}
	if complete {
		p.lastListing.Store(&keyListing{s, shadow, keys})
	}
	return keys, complete
}

func withShadowTwins(keys []counters.Key) []counters.Key {
	seen := map[counters.Key]bool{}
	for _, key := range keys {
		seen[key] = true
	}
	for _, key := range keys {
		key.Shadow = true
		if !seen[key] {
			keys = append(keys, key)
		}
	}
	return keys
}

// withMaxima gives a shared counter the max that the grant is held to or, without a grant, the smallest of anyone.
func (e *Engine) withMaxima(ctx context.Context, usages []counters.Usage, grant string) []Counter {
	set := policy.SetOf(e.Policies())
	list := make([]Counter, len(usages))
	for i, usage := range usages {
		c, key := &list[i], usage.Key
		key.Grant = cmp.Or(key.Grant, grant)
		c.Usage = usage
		c.Max, c.HasMax = set.Max(key)
		if e.opts.Shadow && key.Shadow {
			key.Shadow = false // the policy does not know that it is not enforced
			if limit, ok := set.Max(key); ok {
				c.Max, c.HasMax = limit, true
			}
		}
		if c.HasMax && c.Key.Grant != "" {
			overrides, _ := e.opts.Store.Overrides(ctx, c.Key.Grant)
			boosted := overrides.Max(&c.Key, c.Max)
			c.Max, c.Boost = boosted, boosted-c.Max
		}
	}
	return list
}

// ResetRequest says which counters to reset.
type ResetRequest struct {
	// Filter may not be empty, so that a forgotten field cannot reset everything.
	Filter counters.Filter
	DryRun bool
}

// ResetResult says what was reset, or would have been.
type ResetResult struct {
	Count int
	// Sample is up to 100 of the counters, as they stood before.
	Sample []Counter
}

// ResetCounters forgets the usage of the matching counters, and that they have warned. After an error, some may be reset already.
func (e *Engine) ResetCounters(ctx context.Context, req ResetRequest) (ResetResult, error) {
	var result ResetResult
	if req.Filter == (counters.Filter{}) {
		return result, fmt.Errorf("%w: a reset needs a filter: grant, session, server, counter or policy", ErrInvalidRequest)
	}
	shares := policy.SetOf(e.Policies()).WarnsAt(req.Filter.Name) // any other filter finds the warned counters by itself
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := e.opts.Store.List(ctx, req.Filter, cursor, maxPageSize)
		if err != nil {
			return result, err
		}
		if !req.DryRun {
			var keys []counters.Key
			for _, usage := range page.Counters {
				keys = append(keys, usage.Key)
				for _, share := range shares {
					keys = append(keys, warnedKey(usage.Key, share))
				}
			}
			if err := e.opts.Store.Reset(ctx, keys); err != nil {
				return result, err
			}
		}
		page.Counters = slices.DeleteFunc(page.Counters, isWarned)
		room := min(defaultPageSize-len(result.Sample), len(page.Counters))
		result.Sample = append(result.Sample, e.withMaxima(ctx, page.Counters[:room], "")...)
		result.Count += len(page.Counters)
		cursor = page.Next
	}
	return result, nil
}
