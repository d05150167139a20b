package decision

import (
	"cmp"
	"sync/atomic"

	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/policy"
)

// Policies is a compiled set of policies. It never changes, and engines may share it. The zero value has
// none, and denies every call.
type Policies struct {
	compiled *policy.Set
	warnings document.Problems

	lastListing atomic.Pointer[keyListing]
}

// LoadPolicies reads a policy file, which applies to every grant, or a folder of them with a
// grants.yaml. The error lists every mistake, each with its position.
func LoadPolicies(path string) (*Policies, error) { return newPolicies(policy.Load(path)) }

// ParsePolicy compiles one policy, in JSON or YAML, that applies to every grant.
func ParsePolicy(data []byte) (*Policies, error) { return newPolicies(policy.Parse("policy", data)) }

func newPolicies(set *policy.Set, problems document.Problems) (*Policies, error) {
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return &Policies{compiled: set, warnings: problems}, nil
}

// Warnings lists what is legal but probably wrong, each on a line that starts with its position.
func (p *Policies) Warnings() []string {
	lines := make([]string, len(p.warnings))
	for i, warning := range p.warnings {
		lines[i] = warning.Headline()
	}
	return lines
}

// Compiled is for Tollgate's own console. Its type is internal, and no promise.
func (p *Policies) Compiled() *policy.Set { return cmp.Or(p.compiled, &noPolicies) }

var noPolicies policy.Set

// GrantsDigest is the digest of grants.yaml, or empty if the policies are a single file.
func (p *Policies) GrantsDigest() string { return p.Compiled().GrantsDigest }

// LimitsDigest identifies the limits on a call's tool, with the maxima that its caller has. It outlasts changes to
// the rest of the files, and is empty if there are no limits.
func (p *Policies) LimitsDigest(req Request) string {
	return p.Compiled().Footprint(p.Compiled().BindingOf(req.Grant, req.Server, req.Attrs), req.Tool).Digest()
}

// GrantOf returns the grant whose token has this SHA-256, or nothing.
func (p *Policies) GrantOf(tokenSHA256 [32]byte) string { return p.Compiled().GrantOf(tokenSHA256) }

// HasEntry reports whether grants.yaml has an entry for any grant that matches a pattern. A single
// policy file has one for all.
func (p *Policies) HasEntry(grantPattern string) bool {
	return p.Compiled().HasEntry(policy.ParsePattern(grantPattern))
}

// PolicyInfo identifies a policy.
type PolicyInfo struct {
	Name   string
	ID     string // what its counters are kept under
	Digest string // of its file: "sha256:" and hex digits
}

// List returns the policies, by name.
func (p *Policies) List() []PolicyInfo {
	infos := make([]PolicyInfo, len(p.Compiled().Policies))
	for i, each := range p.Compiled().Policies {
		infos[i] = PolicyInfo{each.Name, each.ID, each.Digest}
	}
	return infos
}
