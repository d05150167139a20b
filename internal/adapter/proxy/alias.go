package proxy

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
)

// A call whose response has consequences is sent under an id that the client cannot guess. Otherwise it could reuse
// the id, have another request's response taken for its call's, and so free a place or get a round for nothing.

const (
	// An alias is the prefix, a secret, a colon and the client's id, so that any resumed stream can have that id back.
	aliasPrefix  = "tollgate:"
	maxCarriedID = 1024
	// maxAbandonedEach bounds a grant's calls that may still be answered, though no client waits for them.
	maxAbandonedEach = 1024
)

// alias is a call that is under way. It keeps none of the message's memory.
type alias struct {
	id     jsontext.Value
	origin origin
	conn   *upstream.Conn // nil if the call was relayed
	due    *settlement    // nil if the call needs none
}

// origin is how a client names its call.
type origin struct {
	grant  string
	digest [sha256.Size]byte
}

func (ex *exchange) origin(id jsontext.Value) origin {
	return origin{ex.caller.Grant, sha256.Sum256(mcp.Marshal([]string{ex.caller.Session, string(mcp.KeyOf(id))}))}
}

type aliases struct {
	byID      sync.Map // the alias's mcp.Key to *alias
	byOrigin  sync.Map // origin to *alias
	abandoned byGrant[*alias]
}

// applyAlias rewrites a call that needs settling or, if wanted, any other. It rewrites their cancellations too.
func (ex *exchange) applyAlias(conn *upstream.Conn, wanted bool) {
	all := &ex.proxy.aliases
	if ex.Method == mcp.Cancelled {
		found, _ := all.byOrigin.Load(ex.origin(ex.CancelledID()))
		if a, ok := found.(*alias); ok {
			ex.Message, _ = mcp.Parse(rawjson.Replace(ex.Raw, a.id, "params", "requestId"))
		}
	}
	if !ex.IsRequest() || ex.due == nil && !wanted {
		return
	}
	name := aliasPrefix + rand.Text() + ":"
	if len(ex.ID) <= maxCarriedID {
		name += string(ex.ID)
	}
	ex.clientID, ex.alias = bytes.Clone(ex.ID), &alias{mcp.Marshal(name), ex.origin(ex.ID), conn, ex.due}
	all.byID.Store(mcp.KeyOf(ex.alias.id), ex.alias)
	all.byOrigin.Store(ex.alias.origin, ex.alias)
	ex.Message, _ = mcp.Parse(rawjson.Replace(ex.Raw, ex.alias.id, "id"))
}

// takeDue is take for the exchange's own call.
func (ex *exchange) takeDue() *settlement {
	if ex.alias == nil {
		return nil
	}
	return ex.proxy.aliases.take(ex.alias.id)
}

// restoreID gives a reply that has some id the one that its client knows.
func (ex *exchange) restoreID(reply []byte, id jsontext.Value) []byte {
	if mcp.KeyOf(id) == mcp.KeyOf(ex.ID) {
		if ex.alias == nil {
			return reply
		}
		return rawjson.Replace(reply, ex.clientID, "id")
	}
	rest, isAlias := strings.CutPrefix(rawjson.Text(id), aliasPrefix)
	if _, carried, _ := strings.Cut(rest, ":"); isAlias && jsontext.Value(carried).IsValid() {
		return rawjson.Replace(reply, jsontext.Value(carried), "id")
	}
	return reply
}

// take forgets the call with an id, and returns its settlement. Only one caller gets that.
func (all *aliases) take(id jsontext.Value) *settlement {
	found, _ := all.byID.LoadAndDelete(mcp.KeyOf(id))
	a, ok := found.(*alias)
	if !ok {
		return nil
	}
	all.byOrigin.CompareAndDelete(a.origin, a)
	return a.due
}

// abandon keeps a call that is still to be settled, in case its answer comes after all.
func (all *aliases) abandon(a *alias) {
	if _, open := all.byID.Load(mcp.KeyOf(a.id)); !open || a.due == nil {
		all.take(a.id)
		return
	}
	all.abandoned.Lock()
	defer all.abandoned.Unlock()
	for _, old := range all.abandoned.add(a.origin.grant, a, maxAbandonedEach) {
		all.take(old.id)
	}
}

// takeAbandoned forgets a grant's abandoned calls on a connection.
func (all *aliases) takeAbandoned(grant string, conn *upstream.Conn) (due []*settlement) {
	all.abandoned.Lock()
	defer all.abandoned.Unlock()
	for {
		a := all.abandoned.take(grant, func(a *alias) bool { return a.conn == conn })
		if a == nil {
			return due
		}
		due = append(due, all.take(a.id))
	}
}
