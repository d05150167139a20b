package access

import (
	"context"
	"net/http"

	"github.com/tollgate/tollgate/internal/auth"
)

// Visitor is who asks for a page. The zero value may do nothing.
type Visitor struct {
	Name     string // the token's; empty without tokens
	SignedIn bool   // with a token, so that they can sign out
	identity auth.Identity
}

// May reports whether the visitor has a role. Without tokens, everyone is a viewer, and the key gives every role.
func (v Visitor) May(role auth.Role) bool { return v.identity.May(role) }

type visitorKey struct{}

// From returns the visitor of a request that a Guard has let through.
func From(ctx context.Context) Visitor {
	v, _ := ctx.Value(visitorKey{}).(Visitor)
	return v
}

func withVisitor(r *http.Request, id *auth.Identity, signedIn bool) *http.Request {
	ctx := auth.WithIdentity(r.Context(), id)
	return r.WithContext(context.WithValue(ctx, visitorKey{}, Visitor{Name: id.Name, SignedIn: signedIn, identity: *id}))
}
