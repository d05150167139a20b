# What only a cluster holds: the records of calls that span slots, finished and cut short.
cluster: true
write:
  - {call: &check DecisionService/Check, with: &committed {grant: ann, tool: sync, server: git, requestId: r}, want: {verdict: VERDICT_ALLOW}}
  - {call: *check, with: &pending {grant: bo, tool: deploy, server: git, requestId: r}, want: {approvalId: $taken}}
  - {call: AdminService/ResolveApproval, with: {approvalId: $taken, approve: true}}

  # The server's counter can be read, but its slot takes no record, and no record can change its state. So a request
  # stays pending and its approval stays taken.
  - redis: [acl, setuser, default, resetkeys, "~tollgate:{g*", "~tollgate:{s:git}:server:*", -setrange]
  - {call: *check, with: *pending, want: &failed {reason: REASON_STORE_UNAVAILABLE}}
  # A request is abandoned, by a retry after more than a second at the latest, and cannot be undone to the end.
  - redis: [acl, setuser, default, +setrange]
  - {call: *check, with: &abandoned {grant: cy, tool: sync, server: git, requestId: r}, want: *failed}
  - {wait: 1100ms, call: *check, with: *abandoned, want: *failed}
  - redis: [acl, setuser, default, allkeys]

read:
  - call: &list AdminService/ListCounters
    with: {}
    want: {counters: [{counter: own, grant: ann, used: 1}, {counter: own, grant: bo, used: 1}, {counter: shared, used: 1}]}
  - {call: *check, with: *committed, want: {verdict: VERDICT_ALLOW, replayed: true}}
  - {call: DecisionService/Refund, with: {grant: ann, requestId: r}, want: {refunded: true}}
  - {call: *list, with: {}, want: {counters: [{counter: own, grant: bo, used: 1}]}}
  - call: *check
    with: *pending
    want: {verdict: VERDICT_ALLOW, approvalId: $taken, limits: [{counter: own, used: 1}, {counter: shared, used: 1}]}
  - call: *check
    with: *abandoned
    want: {verdict: VERDICT_ALLOW, replayed: null, limits: [{counter: own, used: 1}, {counter: shared, used: 2}]}
