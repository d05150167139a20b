package decision

import (
	"sync/atomic"

	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/policy"
)

// Policies is a compiled set of policies. It never changes, and engines may share it. The zero value has
// none, and denies every call.
type Policies struct {
	holder
	warnings document.Problems

	lastListing atomic.Pointer[keyListing]
}

type holder = policy.Holder

// LoadPolicies reads a policy file, which applies to every grant, or a folder of them with a
// grants.yaml. The error lists every mistake, each with its position.
func LoadPolicies(path string) (*Policies, error) { return newPolicies(policy.Load(path)) }

// ParsePolicy compiles one policy, in JSON or YAML, that applies to every grant.
func ParsePolicy(data []byte) (*Policies, error) { return newPolicies(policy.Parse("policy", data)) }

func newPolicies(set *policy.Set, problems document.Problems) (*Policies, error) {
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return &Policies{holder: policy.Hold(set), warnings: problems}, nil
}

// Warnings lists what is legal but probably wrong, each on a line that starts with its position.
func (p *Policies) Warnings() []string {
	lines := make([]string, len(p.warnings))
	for i, warning := range p.warnings {
		lines[i] = warning.Headline()
	}
	return lines
}

// GrantsDigest is the digest of grants.yaml, or empty if the policies are a single file.
func (p *Policies) GrantsDigest() string { return policy.SetOf(p).GrantsDigest }

// GrantOf returns the grant whose token has this SHA-256, or nothing.
func (p *Policies) GrantOf(tokenSHA256 [32]byte) string { return policy.SetOf(p).GrantOf(tokenSHA256) }

// PolicyInfo identifies a policy.
type PolicyInfo struct {
	Name   string
	ID     string // what its counters are kept under
	Digest string // of its file: "sha256:" and hex digits
}

// List returns the policies, by name.
func (p *Policies) List() []PolicyInfo {
	policies := policy.SetOf(p).Policies
	infos := make([]PolicyInfo, len(policies))
	for i, each := range policies {
		infos[i] = PolicyInfo{each.Name, each.ID, each.Digest}
	}
	return infos
}
