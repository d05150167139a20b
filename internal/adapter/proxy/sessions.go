package proxy

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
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

	mu      sync.Mutex
	byGrant map[string]map[string]*session // nil once closed
}

func newSessions(p *Proxy) *sessions {
	return &sessions{proxy: p, byGrant: map[string]map[string]*session{}}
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
	s := all.byGrant[grant][id]
	if s == nil || s.conn.Err() != nil {
		if !create || all.byGrant == nil {
			return nil, errNoSession
		}
		var err error
		if s, err = all.start(grant, id); err != nil {
			return nil, err
		}
	}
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

func (all *sessions) start(grant, id string) (s *session, err error) {
	if len(all.byGrant[grant]) >= maxSessionsEach && !all.evict(all.byGrant[grant]) {
		return nil, errNoRoom
	}
	s = &session{unsolicited: make(chan []byte, maxUnsolicited)}
	if s.conn, err = all.proxy.dial(grant, s.queue); err != nil {
		all.proxy.Log.Error("the MCP server did not start", "error", err)
		return nil, fmt.Errorf("%w: the MCP server did not start", upstream.ErrNotSent)
	}
	if all.byGrant[grant] == nil {
		all.byGrant[grant] = map[string]*session{}
	}
	all.byGrant[grant][id], s.expiry = s, time.AfterFunc(maxIdle, s.conn.Close)
	all.running.Go(func() {
		<-s.conn.Ended()
		s.conn.Close()
		all.proxy.settleEnded(grant, s.conn)
		all.mu.Lock()
		defer all.mu.Unlock()
		s.expiry.Stop()
		if all.byGrant[grant][id] == s {
			delete(all.byGrant[grant], id)
		}
	})
	return s, nil
}

func (*sessions) evict(own map[string]*session) bool {
	var idlest *session
	var idlestID string
	for id, s := range own {
		if s.users == 0 && (idlest == nil || s.idleSince.Before(idlest.idleSince)) {
			idlest, idlestID = s, id
		}
	}
	if idlest != nil {
		delete(own, idlestID)
		go idlest.conn.Close()
	}
	return idlest != nil
}

func (all *sessions) close() {
	all.mu.Lock()
	for _, own := range all.byGrant {
		for _, s := range own {
			go s.conn.Close()
		}
	}
	all.byGrant = nil
	all.mu.Unlock()
	all.running.Wait()
}
