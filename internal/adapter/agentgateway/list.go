package agentgateway

import (
	"context"
	"slices"
	"strings"

	"github.com/tollgate/tollgate/internal/mcp"
)

// prefixMode says when agentgateway lists a tool as SERVER_TOOL. The protocol does not carry it, so the operator
// repeats it in the metadata.
type prefixMode string

const (
	unstated    prefixMode = ""
	conditional prefixMode = "conditional" // if there are several servers
	always      prefixMode = "always"
	never       prefixMode = "never"
)

// ownerOf splits a prefixed name as agentgateway does, which allows no underscore in a server's name.
func ownerOf(name string, servers []string) (server, tool string, ok bool) {
	server, tool, ok = strings.Cut(name, "_")
	return server, tool, ok && slices.Contains(servers, server)
}

// prefixes takes an unstated mode for the default, unless a name shows that it cannot be.
func (mode prefixMode) prefixes(servers, names []string) bool {
	if mode == unstated && slices.ContainsFunc(names, func(name string) bool {
		_, _, ok := ownerOf(name, servers)
		return !ok
	}) {
		return false
	}
	return mode == always || mode != never && len(servers) > 1
}

func (s service) visible(ctx context.Context, caller mcp.Caller, servers []string, mode prefixMode) mcp.Visible {
	if len(servers) == 0 {
		servers = []string{""}
	}
	return func(names []string) ([]string, error) {
		if mode.prefixes(servers, names) {
			return s.filterPrefixed(ctx, caller, servers, names)
		}
		return s.filterBare(ctx, caller, servers, names)
	}
}

// filterBare keeps the tools that are shown whichever server they came from.
func (s service) filterBare(ctx context.Context, caller mcp.Caller, servers, tools []string) (_ []string, err error) {
	for _, server := range servers {
		caller.Server = server
		if tools, err = s.gate.VisibleTo(ctx, caller)(tools); err != nil {
			return nil, err
		}
	}
	return tools, nil
}

func (s service) filterPrefixed(ctx context.Context, caller mcp.Caller, servers, names []string) (shown []string, _ error) {
	own := map[string][]string{}
	for _, name := range names {
		if server, tool, ok := ownerOf(name, servers); ok {
			own[server] = append(own[server], tool)
		}
	}
	for server, tools := range own {
		caller.Server = server
		tools, err := s.gate.VisibleTo(ctx, caller)(tools)
		if err != nil {
			return nil, err
		}
		for _, tool := range tools {
			shown = append(shown, server+"_"+tool)
		}
	}
	return shown, nil
}
