package proxy

import (
	"bytes"
	"crypto/rand"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/mcp"
)

// aliases sends the calls that may have rounds under ids that the client cannot guess. Otherwise it could reuse
// an id, have another request's demand for input taken for its call's response, and so repeat the call for free.
type aliases struct {
	byID sync.Map // mcp.Key to *jsontext.Value, while the call is under way
}

// apply rewrites such a call, or its cancellation. Call restore with the reply, even if there is none.
func (a *aliases) apply(ex *exchange) (restore func(reply []byte) []byte) {
	if ex.Method == mcp.Cancelled {
		found, _ := a.byID.Load(mcp.KeyOf(rawjson.Lookup(ex.Params, "requestId")))
		if alias, ok := found.(*jsontext.Value); ok {
			ex.Message, _ = mcp.Parse(rawjson.Replace(ex.Raw, *alias, "params", "requestId"))
		}
	}
	if !ex.mayHaveRounds() {
		return func(reply []byte) []byte { return reply }
	}
	id, alias := bytes.Clone(ex.ID), new(jsontext.Value(mcp.Marshal(rand.Text())))
	a.byID.Store(mcp.KeyOf(id), alias)
	ex.Message, _ = mcp.Parse(rawjson.Replace(ex.Raw, *alias, "id"))
	return func(reply []byte) []byte {
		a.byID.CompareAndDelete(mcp.KeyOf(id), alias)
		return rawjson.Replace(reply, id, "id")
	}
}
