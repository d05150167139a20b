package proxy

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/mcp"
)

const (
	// A service announces no reloads, so the proxy asks again what a grant may see. Its own engine is asked the same way.
	viewPoll = time.Second
	// maxViewed bounds the tools that are watched for a grant, whatever the server lists.
	maxViewed = 4096
	// maxName is the longest name that the engine takes for a tool.
	maxName = 512
)

// view is which of the server's tools a grant has been shown, and who wants to hear when that changes.
type view struct {
	mu        sync.Mutex
	shown     map[string]bool
	listeners map[chan struct{}]bool
	stop      context.CancelFunc // ends the polling
}

func (p *Proxy) viewOf(grant string) *view {
	stored, _ := p.views.LoadOrStore(grant, &view{shown: map[string]bool{}, listeners: map[chan struct{}]bool{}})
	v, _ := stored.(*view)
	return v
}

// filterList returns a page of tools without those that the record or the policy hides.
func (ex *exchange) filterList(ctx context.Context, response *mcp.Message) []byte {
	return mcp.Visible(func(tools []string) ([]string, error) {
		if pins := ex.proxy.Pins; pins != nil {
			pins.forget(ex.caller) // so that calls go by nothing older than this page
			same := pins.compare(slices.Collect(rawjson.Elements(rawjson.Lookup(response.Result, "tools"))))
			tools = slices.DeleteFunc(slices.Clone(tools), func(name string) bool { return !same[name] })
		}
		return ex.proxy.visible(ctx, ex.caller.Grant, tools)
	}).FilterResponse(response)
}

// visible asks the policy, and wakes the grant's listeners if its answer for any tool is not the last one.
func (p *Proxy) visible(ctx context.Context, grant string, tools []string) ([]string, error) {
	shown, err := p.Gate.VisibleTo(ctx, mcp.Caller{Grant: grant, Server: p.Server})(tools)
	if err != nil {
		return nil, err
	}
	slices.Sort(shown)
	v, changed := p.viewOf(grant), false
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range tools {
		_, now := slices.BinarySearch(shown, name)
		was, known := v.shown[name]
		if known || len(v.shown) < maxViewed && len(name) <= maxName {
			v.shown[name] = now
		}
		changed = changed || known && was != now
	}
	if changed {
		for listener := range v.listeners {
			select {
			case listener <- struct{}{}:
			default: // it has yet to pass on the last change
			}
		}
	}
	return shown, nil
}

// watchView calls announce after each change to what a grant sees, until ctx ends.
func (p *Proxy) watchView(ctx context.Context, grant string, announce func()) {
	v, changed := p.viewOf(grant), make(chan struct{}, 1)
	v.mu.Lock()
	if len(v.listeners) == 0 {
		var polling context.Context
		polling, v.stop = context.WithCancel(context.Background())
		go p.pollView(polling, grant, v)
	}
	v.listeners[changed] = true
	v.mu.Unlock()

	for ctx.Err() == nil {
		select {
		case <-changed:
			announce()
		case <-ctx.Done():
		}
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.listeners, changed)
	if len(v.listeners) == 0 {
		v.stop()
	}
}

func (p *Proxy) pollView(ctx context.Context, grant string, v *view) {
	for {
		select {
		case <-time.After(viewPoll):
		case <-ctx.Done():
			return
		}
		v.mu.Lock()
		tools := slices.Collect(maps.Keys(v.shown))
		v.mu.Unlock()
		if len(tools) > 0 {
			_, _ = p.visible(context.WithoutCancel(ctx), grant, tools) // a service that is away has changed nothing
		}
	}
}
