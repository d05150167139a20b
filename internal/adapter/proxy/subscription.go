package proxy

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
)

const (
	toolsChanged mcp.Method = "notifications/tools/list_changed"
	acknowledged mcp.Method = "notifications/subscriptions/acknowledged"

	// maxSubscriptions is for a client on stdio. Further ones are the server's alone.
	maxSubscriptions = 64
)

// subscription adds the proxy's own tools/list_changed to a session or, from 2026-07-28, to a subscriptions/listen.
type subscription struct {
	id     jsontext.Value // of the request; nil for a session
	opened chan struct{}

	mu    sync.Mutex // held while the client is written to
	open  bool       // whether the client may be notified
	idle  bool       // the server has agreed to send nothing
	alone bool       // the server's part is over, and the proxy's goes on
}

func newSubscription(id jsontext.Value) *subscription {
	return &subscription{id: bytes.Clone(id), opened: make(chan struct{}, 1)}
}

// begin lets the client be notified. The caller holds mu.
func (s *subscription) begin() {
	s.open = true
	offer(s.opened, struct{}{})
}

// subscribes reports whether a request asks for changes to the tools.
func (ex *exchange) subscribes() bool {
	return ex.Method == mcp.Listen && ex.IsRequest() && rawjson.Lookup(ex.Params, "notifications", "toolsListChanged").Kind() == 't'
}

// advertise adds listChanged to the capabilities of a server that has tools.
func advertise(response []byte) []byte {
	return setTrue(response, "listChanged", "result", "capabilities", "tools")
}

// setTrue sets a key of the object at a path, if there is one.
func setTrue(text []byte, key string, path ...string) []byte {
	object := rawjson.Lookup(text, path...)
	if object.Kind() != '{' {
		return text
	}
	if rawjson.Lookup(object, key) != nil {
		return rawjson.Replace(text, rawjson.Replace(object, []byte("true"), key), path...)
	}
	member := `{"` + key + `":true`
	if !isEmpty(object) {
		member += ","
	}
	return rawjson.Replace(text, slices.Concat([]byte(member), object[1:]), path...)
}

func isEmpty(object jsontext.Value) bool {
	members, _ := rawjson.ReadObject(object)
	return len(members) == 0
}

type subscriptionParams struct {
	Meta          map[string]jsontext.Value `json:"_meta,omitzero"`
	Notifications jsontext.Value            `json:"notifications,omitzero"`
}

func (s *subscription) notification(method mcp.Method, honoured jsontext.Value) []byte {
	params := subscriptionParams{Notifications: honoured}
	if s.id != nil {
		params.Meta = map[string]jsontext.Value{upstream.SubscriptionKey: s.id}
	}
	return mcp.Request(0, method, params)
}

// announce writes the proxy's notifications until ctx ends.
func (s *subscription) announce(ctx context.Context, p *Proxy, caller mcp.Caller, write func([]byte)) {
	select {
	case <-s.opened: // a change that was noticed any earlier would be lost
	case <-ctx.Done():
		return
	}
	p.watchView(ctx, caller, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.open && ctx.Err() == nil {
			write(s.notification(toolsChanged, nil))
		}
	})
}

// rewrite returns what the client gets for the server's message, which may be nothing. The proxy has promised
// changes to the tools, so it keeps a subscription that the server has no use for. The caller holds mu.
func (s *subscription) rewrite(message []byte) []byte {
	switch m, err := mcp.Parse(message); {
	case err != nil || s.id == nil:
	case m.Method == acknowledged:
		s.begin()
		s.idle = isEmpty(rawjson.Lookup(m.Params, "notifications"))
		return setTrue(message, "toolsListChanged", "params", "notifications")
	case m.Method != "":
	case m.Result != nil && s.idle:
		s.alone = true
		return nil
	case !s.open && mcp.CodeOf(message) == mcp.CodeNoMethod: // it has no subscriptions
		s.begin()
		s.alone = true
		return s.notification(acknowledged, []byte(`{"toolsListChanged":true}`))
	default:
		s.open = false
	}
	return message
}

// replaceSubscription ends the one with an id, and notes how to end its successor, if it has one and there is room.
func (c *stdioClient) replaceSubscription(id mcp.Key, cancel context.CancelFunc) bool {
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	if previous := c.subscriptions[id]; previous != nil {
		previous()
		delete(c.subscriptions, id)
	}
	if cancel == nil || len(c.subscriptions) >= maxSubscriptions {
		return false
	}
	c.subscriptions[id] = cancel
	return true
}

// subscribe starts or ends a subscription if a message asks for that, and returns how to write what comes back.
func (c *stdioClient) subscribe(ctx context.Context, ex *exchange) (write func([]byte)) {
	if id := mcp.KeyOf(ex.CancelledID()); id != "" {
		c.replaceSubscription(id, nil)
	}
	if ex.Method != mcp.Initialized && !ex.subscribes() {
		return c.write
	}
	s := newSubscription(ex.ID)
	if s.id == nil {
		s.begin()
	}
	ctx, cancel := context.WithCancel(ctx)
	if !c.replaceSubscription(mcp.KeyOf(s.id), cancel) {
		cancel()
		return c.write
	}
	go s.announce(ctx, c.proxy, mcp.Caller{Grant: c.proxy.Grant}, c.write)
	return func(message []byte) {
		c.proxy.Pins.hear(message)
		s.mu.Lock()
		defer s.mu.Unlock()
		if message := s.rewrite(message); message != nil {
			c.write(message)
		}
		if !s.open && rawjson.Lookup(message, "method") == nil {
			c.replaceSubscription(mcp.KeyOf(s.id), nil)
		}
	}
}
