package counters

import "github.com/tollgate/tollgate/counters/internal/kv"

// NewEmbedded gives package filestore the rules that NewMemory has. It is of no use outside this module.
func NewEmbedded(db *kv.DB) Store { return &embedded{db: db} }
