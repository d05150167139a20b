package proxy

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tollgate/tollgate/internal/auth"
	"github.com/tollgate/tollgate/internal/budget"
	"github.com/tollgate/tollgate/internal/mcp"
)

const drainTimeout = 5 * time.Second

// backend carries an HTTP request that may pass to the server.
type backend func(http.ResponseWriter, *http.Request, *exchange)

// Serve serves Streamable HTTP on every path, until ctx ends.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) error {
	p.rooms = newRooms()
	next := p.relay
	if p.Upstream.URL == nil {
		children := newSessions(p)
		defer children.close()
		next = children.serve
	}
	server := &http.Server{
		Handler:           p.handler(ctx, p.subscribing(next), auth.IsLoopback(listener.Addr().String())),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(p.Log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	_ = server.Shutdown(drain)
	return server.Close()
}

func (p *Proxy) handler(serving context.Context, next backend, loopback bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		grant, ok := p.identify(w, r, loopback)
		if !ok {
			return
		}
		m, lease, err := new(mcp.Message), budget.Lease{}, error(nil)
		switch r.Method {
		case http.MethodPost:
			body := budget.RequestBody(w, r)
			body.Grant, body.Kept = grant, true
			m, lease, err = mcp.ReceiveHTTP(r, r.Method, p.rooms.requests, body)
		case http.MethodGet, http.MethodDelete:
		default:
			w.Header().Set("Allow", "GET, POST, DELETE")
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		ex := p.newExchange(m, lease, grant, r.Header.Get(mcp.SessionHeader))
		defer ex.release()
		if err != nil {
			deny(w, m, p.Gate.RefuseUnreadable(p.Gate.JoinTrace(r.Context(), r.Header), mcp.Caller{Grant: grant, Server: p.Server}, err))
			return
		}
		ctx, cancel := context.WithCancel(p.Gate.JoinTrace(r.Context(), r.Header))
		defer cancel()
		if r.Method == http.MethodGet || m.Method == mcp.Listen { // these would hold up the drain
			defer context.AfterFunc(serving, cancel)()
		}
		if r.Method == http.MethodDelete && ex.caller.Session != "" {
			p.waiters.endSession(ex.caller)
		}
		if failure := p.malformed(r.Header, m); failure != nil {
			respond(w, http.StatusBadRequest, failure)
			return
		}
		ex.send = next.senderLike(r)
		denial := ex.decide(ctx)
		if denial == sessionEnded {
			http.Error(w, "no such session", http.StatusNotFound)
			return
		}
		if call := ex.addWaiter(ctx, denial); call != nil {
			w, denial = call.waitOverHTTP(serving, w, denial)
		}
		if denial != nil {
			deny(w, m, denial)
			return
		}
		next(w, r.WithContext(ctx), ex)
	}
}

// identify answers the request itself unless it finds a grant. Even a listing needs one, since it is
// made with the proxy's credentials.
func (p *Proxy) identify(w http.ResponseWriter, r *http.Request, loopback bool) (string, bool) {
	var err error
	grant, status := p.Grant, http.StatusForbidden
	if p.acceptsOrigin(r) {
		r.Header.Del("Origin") // it is not the server's
	}
	if r.Header.Get("Origin") != "" {
		err = errors.New("permission denied: web pages of another origin may not call this port")
	} else if grant != "" {
		err = auth.RefuseBrowsers(r, loopback)
	} else if grant, err = p.Gate.LookupGrant(r.Context(), auth.Bearer(r.Header.Get("Authorization"))); err != nil {
		status, err = http.StatusServiceUnavailable, errors.New("the token cannot be checked right now")
	} else if grant == "" {
		w.Header().Set("WWW-Authenticate", `Bearer realm="tollgate"`)
		status, err = http.StatusUnauthorized, auth.ErrUnauthenticated
	}
	if err != nil {
		respond(w, status, mcp.Failure(nil, mcp.CodeDenied, err.Error()))
	}
	return grant, err == nil
}

// acceptsOrigin reports whether a request names the proxy itself as its origin. A page whose name was rebound
// does so too, and so without tokens only loopback will do.
func (p *Proxy) acceptsOrigin(r *http.Request) bool {
	_, host, _ := strings.Cut(r.Header.Get("Origin"), "://")
	return host != "" && strings.EqualFold(host, r.Host) && (p.Grant == "" || auth.IsLoopback(host))
}

func deny(w http.ResponseWriter, m *mcp.Message, denial *mcp.Denial) {
	maps.Copy(w.Header(), denial.Header())
	respond(w, denial.Status(m), denial.Reply(m))
}

func respond(w http.ResponseWriter, status int, message []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(message)
}

// failureStatus is 200 for a request, because clients drop the text of an error that comes with a 5xx.
func failureStatus(m *mcp.Message) int {
	if m.IsRequest() {
		return http.StatusOK
	}
	return http.StatusBadGateway
}

// flush sends some bytes at once.
func flush(w http.ResponseWriter, data []byte) {
	_, _ = w.Write(data)
	_ = http.NewResponseController(w).Flush()
}

// flushEvent sends a message at once, as an event.
func flushEvent(w http.ResponseWriter, message []byte) {
	mcp.WriteEvent(w, message)
	flush(w, nil)
}
