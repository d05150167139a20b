package proxy

import (
	"crypto/sha256"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"sync"
)

// maxJarsEach bounds a grant's jars, since an agent can open sessions in a loop. The idlest makes room.
const maxJarsEach = 256

// jars holds the server's cookies for the clients on HTTP, few of which keep any themselves. A grant's
// requests without a session share one jar.
type jars struct {
	mu      sync.Mutex
	byGrant map[string][]sessionJar // the idlest first
}

type sessionJar struct {
	session [sha256.Size]byte // of an id whose length the agent chooses
	jar     http.CookieJar
}

// open returns a session's jar, or an empty one.
func (all *jars) open(grant, session string) http.CookieJar {
	key := sha256.Sum256([]byte(session))
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, kept := range all.byGrant[grant] {
		if kept.session == key {
			return kept.jar
		}
	}
	jar, _ := cookiejar.New(nil)
	return jar
}

// keep makes a jar the session's, and the last one used.
func (all *jars) keep(grant, session string, jar http.CookieJar) {
	key := sha256.Sum256([]byte(session))
	all.mu.Lock()
	defer all.mu.Unlock()
	own := slices.DeleteFunc(all.byGrant[grant], func(kept sessionJar) bool { return kept.session == key })
	if len(own) == maxJarsEach {
		own = slices.Delete(own, 0, 1)
	}
	if all.byGrant == nil {
		all.byGrant = map[string][]sessionJar{}
	}
	all.byGrant[grant] = append(own, sessionJar{key, jar})
}
