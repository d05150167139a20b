package counters

import (
	"time"

	"github.com/tollgate/tollgate/counters/internal/kv"
)

// NewEmbedded returns the embedded store over a test's backend.
func NewEmbedded(backend kv.Backend, now func() time.Time) Store {
	return &embedded{db: kv.New(backend, now)}
}
