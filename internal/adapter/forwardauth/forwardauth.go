// Package forwardauth answers the subrequests of HTTP proxies such as Traefik, Caddy and nginx.
package forwardauth

import (
	"maps"
	"net/http"
	"strconv"

	"github.com/tollgate/tollgate/internal/mcp"
)

const (
	// Path is the route. A further segment names the server.
	Path = "/v1/forward-auth"
	// TokenHeader holds the proxy's own token, since Authorization is the agent's.
	TokenHeader = "X-Tollgate-Token"
)

// Mount adds the route for every method, because proxies keep that of the agent's request.
func Mount(mux *http.ServeMux, gate *mcp.Gate) {
	mux.Handle(Path, handler{gate})
	mux.Handle(Path+"/{server...}", handler{gate})
}

type handler struct{ gate *mcp.Gate }

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query, status := r.URL.Query(), http.StatusForbidden
	if query.Has("status") {
		// Traefik runs the tool on any 2xx.
		if status, _ = strconv.Atoi(query.Get("status")); status < 400 || status > 599 {
			http.Error(w, "the status parameter must be from 400 to 599", http.StatusBadRequest)
			return
		}
	}
	if form := query.Get("form"); form != "" && form != "error" && form != "result" {
		http.Error(w, "the form parameter must be error or result", http.StatusBadRequest)
		return
	}

	m, denial := h.decide(r)
	if denial == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	render := denial.Error
	if query.Get("form") == "result" {
		render = denial.Reply
		if !denial.ReadableBy(m) {
			status = http.StatusForbidden // the agreed status stands for a tool's result
		}
	}
	maps.Copy(w.Header(), denial.Header())
	w.WriteHeader(status)
	_, _ = w.Write(render(m))
}

func (h handler) decide(r *http.Request) (*mcp.Message, *mcp.Denial) {
	caller := mcp.Caller{Grant: h.gate.Grant(r.Context(), r.Header, nil), Session: r.Header.Get(mcp.SessionHeader), Server: r.PathValue("server")}
	m, err := mcp.ReadHTTP(r, originalMethod(r))
	if err != nil {
		return m, h.gate.RefuseUnreadable(r.Context(), caller, err)
	}
	return m, h.gate.Decide(r.Context(), caller, m)
}

// originalMethod believes any sign that there should be a body, so that a proxy which forwards none
// is denied rather than unchecked.
func originalMethod(r *http.Request) string {
	for _, name := range []string{"X-Forwarded-Method", "X-Original-Method"} {
		for _, method := range r.Header.Values(name) {
			if !mcp.Bodiless(method) {
				return method
			}
		}
	}
	return r.Method
}
