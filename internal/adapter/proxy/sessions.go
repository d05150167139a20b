package proxy

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
)

const (
	// Many clients never end their sessions, so the idlest one makes room, and none stays for long.
	maxSessionsEach = 16
	maxIdle         = 30 * time.Minute
	maxUnsolicited  = 256
)

var (
	errNoSession = fmt.Errorf("%w: the session has ended", upstream.ErrNotSent)
	errNoRoom    = fmt.Errorf("%w: all %d sessions of this grant are busy", upstream.ErrNotSent, maxSessionsEach)
)

// sessions puts a stdio server on HTTP. Each session has a process of its own. Requests without a
// session share one for each grant, under the empty id.
type sessions struct {
	proxy   *Proxy
	running sync.WaitGroup

	mu     sync.Mutex
	list   []*session
	closed bool
}

func (all *sessions) serve(w http.ResponseWriter, r *http.Request, ex *exchange) {
	id, create := ex.caller.Session, ex.caller.Session == ""
	switch {
	case ex.Method == mcp.Initialize && ex.Revision() == "":
		id, create = rand.Text(), true
	case id == "" && r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	case id == "" && ex.Method == mcp.Cancelled: // its id may be another client's; closing the request cancels it
		w.WriteHeader(http.StatusAccepted)
		return
	}
	s, err := all.acquire(ex.caller.Grant, id, create)
	if errors.Is(err, errNoSession) {
		ex.undo(r.Context())
		http.Error(w, "no such session", http.StatusNotFound)
		return
	} else if err != nil {
		respond(w, failureStatus(ex.Message), ex.fail(r.Context(), err))
		return
	}
	defer all.release(s)
	if id != "" {
		w.Header().Set(mcp.SessionHeader, id)
	}
	switch r.Method {
	case http.MethodGet:
		s.listen(w, r)
	case http.MethodDelete:
		s.conn.Close()
		w.WriteHeader(http.StatusNoContent)
	default:
		s.post(w, r, ex, id == "")
	}
}

func (all *sessions) acquire(grant, id string, create bool) (*session, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	i := slices.IndexFunc(all.list, func(s *session) bool { return s.grant == grant && s.id == id && s.conn.Err() == nil })
	switch {
	case all.closed || i < 0 && !create:
		return nil, errNoSession
	case i < 0:
		return all.start(grant, id)
	}
	s := all.list[i]
	s.users++
	s.expiry.Stop()
	return s, nil
}

func (all *sessions) release(s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s.users--; s.users == 0 && s.conn.Err() == nil {
		s.idleSince = time.Now()
		s.expiry.Reset(maxIdle)
	}
}

// start returns a session with one user.
func (all *sessions) start(grant, id string) (s *session, err error) {
	own := slices.DeleteFunc(slices.Clone(all.list), func(s *session) bool { return s.grant != grant })
	if len(own) >= maxSessionsEach {
		old := idlest(own)
		if old == nil {
			return nil, errNoRoom
		}
		all.remove(old)
		go old.conn.Close()
	}
	s = &session{grant: grant, id: id, users: 1, unsolicited: make(chan []byte, maxUnsolicited)}
	if s.conn, err = all.proxy.dial(grant, s.queue); err != nil {
		all.proxy.Log.Error("the MCP server did not start", "error", err)
		return nil, fmt.Errorf("%w: the MCP server did not start", upstream.ErrNotSent)
	}
	s.expiry = time.AfterFunc(maxIdle, s.conn.Close)
	s.expiry.Stop()
	all.list = append(all.list, s)
	all.running.Go(func() {
		<-s.conn.Ended()
		s.conn.Close()
		all.proxy.settleEnded(grant, s.conn)
		all.mu.Lock()
		defer all.mu.Unlock()
		all.remove(s)
	})
	return s, nil
}

func (all *sessions) remove(s *session) {
	s.expiry.Stop()
	all.list = slices.DeleteFunc(all.list, func(other *session) bool { return other == s })
}

// idlest returns nil if all are in use.
func idlest(list []*session) (found *session) {
	for _, s := range list {
		if s.users == 0 && (found == nil || s.idleSince.Before(found.idleSince)) {
			found = s
		}
	}
	return found
}

func (all *sessions) close() {
	all.mu.Lock()
	all.closed = true
	for _, s := range all.list {
		go s.conn.Close()
	}
	all.mu.Unlock()
	all.running.Wait()
}
