package policy

// index finds a tool's rules without looking at the other tools that the policy names.
type index struct {
	named    map[string]*Tool
	loose    map[string]*Tool // the same tools, by loosened name
	patterns []loosePattern
	other    *Tool // any tool that only "*" matches
}

type loosePattern struct {
	*Entry
	loose Pattern
}

// Tool is every entry that applies to one tool, merged.
type Tool struct {
	Rules
	// Unlisted is the rule that keeps the tool out, if the policy does not let it in.
	Unlisted Pointer
	// Resembles is the listed name that an unlisted one differs from only by case or outer spaces.
	Resembles string

	name string
}

func (p *Policy) buildIndex() {
	p.named, p.loose = map[string]*Tool{}, map[string]*Tool{}
	own := map[string][]*Entry{}
	var names []string
	for _, e := range p.Entries {
		if name, ok := e.Tools.Literal(); !ok {
			p.patterns = append(p.patterns, loosePattern{e, e.Tools.loosened()})
		} else if own[name] = append(own[name], e); len(own[name]) == 1 {
			names = append(names, name)
		}
	}
	for _, name := range names {
		tool := p.merge(name, own[name])
		p.named[name] = tool
		if key := loosen(name); p.loose[key] == nil || tool.Hidden != nil {
			p.loose[key] = tool
		}
	}
	p.other = p.merge("", nil)
}

// Tool returns the rules for a tool.
func (p *Policy) Tool(name string) *Tool {
	if tool, ok := p.named[name]; ok {
		return tool
	}
	key := loosen(name)
	if twin, ok := p.loose[key]; ok {
		// A server that ignores the difference would run the twin, so its rules must not be dodged.
		return &Tool{Rules: Rules{Hidden: twin.Hidden}, Unlisted: Pointer("/tools").To(Pattern{twin.name}.String()), Resembles: twin.name}
	}
	for _, pattern := range p.patterns {
		if !pattern.Tools.MatchesAll() && pattern.loose.Matches(key) {
			return p.merge(name, nil)
		}
	}
	return p.other
}

// merge joins a tool's own entries with the patterns that match it. A pattern restricts loosely and
// lists exactly, so that neither direction of doubt lets a call in.
func (p *Policy) merge(name string, own []*Entry) *Tool {
	tool, listed := &Tool{name: name}, p.DefaultAllow
	for _, e := range own {
		tool.add(&e.Rules)
		listed = listed || e.Lists
	}
	key := loosen(name)
	for _, pattern := range p.patterns {
		if pattern.loose.Matches(key) {
			tool.add(&pattern.Rules)
			listed = listed || pattern.Lists && pattern.Tools.Matches(name)
		}
	}
	if !listed {
		tool.Unlisted = "/default"
	}
	return tool
}
