package proxy

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/tollgate/tollgate/internal/auth"
	"github.com/tollgate/tollgate/internal/auth/jwt"
	"github.com/tollgate/tollgate/internal/mcp"
)

// metadataPath goes between a resource's host and its path (RFC 9728, section 3.1).
const metadataPath = "/.well-known/oauth-protected-resource"

// identify answers the request itself unless it finds a grant. Even a listing needs one, since it is
// made with the proxy's credentials.
func (p *Proxy) identify(w http.ResponseWriter, r *http.Request, loopback bool) (jwt.Identity, bool) {
	var err error
	id, status := jwt.Identity{Grant: p.Grant}, http.StatusForbidden
	if p.acceptsOrigin(r) {
		r.Header.Del("Origin") // it is not the server's
	}
	if r.Header.Get("Origin") != "" {
		err = errors.New("permission denied: web pages of another origin may not call this port")
	} else if id.Grant != "" {
		err = auth.RefuseBrowsers(r, loopback)
	} else if id, err = p.Gate.Bearer(r.Context(), r.Header); err != nil && !errors.Is(err, jwt.ErrRefused) {
		status, err = http.StatusServiceUnavailable, errors.New("the token cannot be checked right now")
	} else if id.Grant == "" {
		w.Header().Set("WWW-Authenticate", p.challenge(r))
		status, err = http.StatusUnauthorized, auth.ErrUnauthenticated
	}
	if err != nil {
		respond(w, status, mcp.Failure(nil, mcp.CodeDenied, err.Error()))
	}
	return id, err == nil
}

// acceptsOrigin reports whether a request names the proxy itself as its origin. A page whose name was rebound
// does so too, and so without tokens only loopback will do.
func (p *Proxy) acceptsOrigin(r *http.Request) bool {
	_, host, _ := strings.Cut(r.Header.Get("Origin"), "://")
	return host != "" && strings.EqualFold(host, r.Host) && (p.Grant == "" || auth.IsLoopback(host))
}

// challenge is the same whatever was wrong with the token.
func (p *Proxy) challenge(r *http.Request) string {
	if p.Gate.Verifier == nil {
		return `Bearer realm="tollgate"`
	}
	resource := p.resource(r, r.URL.Path)
	metadata := url.URL{Scheme: resource.Scheme, Host: resource.Host, Path: metadataPath}
	if resource.Path != "/" {
		metadata.Path += resource.Path
	}
	return `Bearer resource_metadata="` + metadata.String() + `"`
}

// serveMetadata reports whether a request was for the document that tells a client where to get a token.
func (p *Proxy) serveMetadata(w http.ResponseWriter, r *http.Request) bool {
	path, found := strings.CutPrefix(r.URL.Path, metadataPath)
	if p.Gate.Verifier == nil || r.Method != http.MethodGet || !found || path != "" && path[0] != '/' {
		return false
	}
	w.Header().Set("Cache-Control", "no-store") // so that one client's Host never reaches another
	respond(w, http.StatusOK, mcp.Marshal(struct {
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
		Methods  []string `json:"bearer_methods_supported"`
	}{p.resource(r, path).String(), []string{p.Gate.Verifier.Issuer}, []string{"header"}}))
	return true
}

// resource is the proxy's URL as clients know it. That is the audience, as MCP intends, and only if the
// audience is no URL does the request's Host tell.
func (p *Proxy) resource(r *http.Request, path string) *url.URL {
	audience, err := url.Parse(p.Gate.Verifier.Audience)
	switch {
	case err == nil && audience.Host != "" && (audience.Scheme == "https" || audience.Scheme == "http"):
		return audience
	case r.TLS == nil && auth.IsLoopback(r.Host):
		return &url.URL{Scheme: "http", Host: r.Host, Path: path}
	default:
		return &url.URL{Scheme: "https", Host: r.Host, Path: path}
	}
}
