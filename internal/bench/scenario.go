package main

import "fmt"

// scenario is a policy and calls that it always allows.
type scenario struct {
	summary string
	policy  string
	calls   []call
}

// call is a tool call in no particular protocol.
type call struct{ grant, tool, argsJSON string }

// twoLimits charges every call to a counter of its grant and to one of its grant and tool.
func twoLimits(grants int) scenario {
	s := scenario{
		summary: fmt.Sprintf("%d grants, two limits a call (an hour for the grant, a minute for its tool)", grants),
		policy: `{
  "version": "1",
  "default": "deny",
  "all_tools": {"limits": [{"counter": "calls", "window": "hour", "max": 1000000000}]},
  "tools": {"search": {"limits": [{"counter": "searches", "window": "minute", "max": 1000000000}]}}
}`,
		calls: make([]call, grants),
	}
	for i := range s.calls {
		s.calls[i] = call{fmt.Sprint("agent-", i), "search", `{"query":"open invoices","limit":20}`}
	}
	return s
}
