package mcp

import (
	"context"
	"net/http"

	"github.com/tollgate/tollgate/internal/auth"
	"github.com/tollgate/tollgate/internal/auth/jwt"
)

// Bearer finds who holds a request's token, which is a JWT of the issuer or one of grants.yaml. A JWT that is neither
// gives the verifier's error, and any other unknown token gives no grant.
func (g *Gate) Bearer(ctx context.Context, header http.Header) (jwt.Identity, error) {
	token := auth.Bearer(header.Get("Authorization"))
	if g.Verifier == nil || !jwt.Resembles(token) {
		grant, err := g.LookupGrant(ctx, token)
		return jwt.Identity{Grant: grant}, err
	}
	id, err := g.Verifier.Verify(ctx, token)
	if err == nil {
		return id, nil
	}
	if grant, _ := g.LookupGrant(ctx, token); grant != "" { // a token of grants.yaml may have any shape
		return jwt.Identity{Grant: grant}, nil
	}
	return id, err
}

// HasJWT reports whether a request has one token, which is for the verifier to judge.
func (g *Gate) HasJWT(header http.Header) bool {
	return g.Verifier != nil && jwt.Resembles(auth.Bearer(singleValue(header, "Authorization")))
}
