package decision

import (
	"github.com/tollgate/tollgate/internal/document"
	"github.com/tollgate/tollgate/internal/policy"
)

// Policies is a compiled set of policies. It never changes, and engines may share it.
type Policies struct {
	set *policy.Set
}

// LoadPolicies reads a policy file. The error lists every mistake, each with its position.
func LoadPolicies(path string) (*Policies, error) { return newPolicies(policy.Load(path)) }

// ParsePolicy compiles one policy, in JSON or YAML, that applies to every grant.
func ParsePolicy(data []byte) (*Policies, error) { return newPolicies(policy.Parse("policy", data)) }

func newPolicies(set *policy.Set, problems document.Problems) (*Policies, error) {
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return &Policies{set}, nil
}

// PolicyInfo identifies a policy.
type PolicyInfo struct {
	Name   string
	ID     string // what its counters are kept under
	Digest string // of its file: "sha256:" and hex digits
}

// List returns the policies, by name.
func (p *Policies) List() []PolicyInfo {
	infos := make([]PolicyInfo, len(p.set.Policies))
	for i, each := range p.set.Policies {
		infos[i] = PolicyInfo{each.Name, each.ID, each.Digest}
	}
	return infos
}
