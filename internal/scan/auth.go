package scan

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
)

const (
	metadataPath = "/.well-known/oauth-protected-resource"
	maxMetadata  = 64 << 10
)

// probe comes anonymously, without the headers, user and query that might be credentials. It goes to no
// other host, whatever the server advertises.
func probe(ctx context.Context, server *upstream.Server, identity *Identity, hasTools bool) (auth Auth) {
	given := server.URL
	anonymous := upstream.Server{
		URL:     &url.URL{Scheme: given.Scheme, Host: given.Host, Path: given.Path, RawPath: given.RawPath},
		Timeout: server.Timeout, Log: slog.New(slog.DiscardHandler),
	}
	identity.Transport, identity.URL = HTTP, anonymous.URL.String()
	if given.Scheme == "https" {
		identity.TLSName = given.Hostname() // or no connection would have been made
	}

	if _, shown, err := list(ctx, &anonymous); err == nil {
		auth.Open = new(len(shown.Tools) > 0 || !hasTools) // some refuse with an empty list
	} else if refused, ok := errors.AsType[*upstream.UnauthorizedError](err); ok {
		auth.Open, auth.Challenge = new(false), refused.Challenge
	}
	for _, path := range []string{metadataPath + strings.TrimSuffix(given.Path, "/"), metadataPath} {
		at := anonymous // the listing's stream may still be reading its own URL
		at.URL = &url.URL{Scheme: given.Scheme, Host: given.Host, Path: path}
		if auth.readMetadata(ctx, &at) {
			break
		}
	}
	return auth
}

// readMetadata reads RFC 9728's document.
func (a *Auth) readMetadata(ctx context.Context, at *upstream.Server) bool {
	resp, err := at.Do(ctx, http.MethodGet, http.Header{"Accept": {"application/json"}}, nil)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	var metadata struct {
		Servers []string `json:"authorization_servers"`
		Scopes  []string `json:"scopes_supported"`
	}
	// A server that answers on every path may open a stream that never ends.
	if resp.StatusCode != http.StatusOK || mcp.IsEventStream(resp.Header.Get("Content-Type")) ||
		json.UnmarshalRead(io.LimitReader(resp.Body, maxMetadata), &metadata) != nil {
		return false
	}
	a.AuthorizationServers, a.Scopes = metadata.Servers, metadata.Scopes
	return true
}

// Advertised words what the server says of its authentication.
func (a *Auth) Advertised() string {
	var parts []string
	if a.Challenge != "" {
		parts = append(parts, a.Challenge)
	}
	if len(a.AuthorizationServers) > 0 {
		parts = append(parts, "OAuth at "+strings.Join(a.AuthorizationServers, ", "))
	}
	if len(a.Scopes) > 0 {
		parts = append(parts, "the scopes "+strings.Join(a.Scopes, ", "))
	}
	return strings.Join(parts, "; ")
}
