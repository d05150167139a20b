start: 2030-01-31T22:00:00+01:00
tests:
  - name: a call pays its true cost, even past the cap
    steps:
      - {tool: generate, id: short, args: {max_tokens: 4000}, expect: allow, remaining: {tokens: 96000}}
      - {settle: short, costs: {tokens: 300}}
      - {tool: generate, id: long, args: {max_tokens: 4000}, expect: allow, remaining: {tokens: 95700}}
      - {settle: long, costs: {tokens: 120000}, warning: tokens}
      - {tool: generate, args: {max_tokens: 1}, expect: deny, rule: /tools/generate/limits/1}

  - name: a call that never ran costs nothing, and its id is spent
    steps:
      - {tool: generate, id: lost, args: {max_tokens: 4000}, expect: allow}
      - refund: lost
      - {tool: generate, id: lost, args: {max_tokens: 4000}, expect: deny, reason: refunded}
      - {tool: generate, args: {max_tokens: 1000}, expect: allow, remaining: {tokens: 99000, running: 2}}

  - name: three calls run at once
    steps:
      - {tool: generate, id: first, args: &small {max_tokens: 10}, expect: allow}
      - {tool: generate, args: *small, repeat: 2, expect: allow}
      - {tool: generate, args: *small, expect: deny, message: 3 at once}
      - settle: first
      - {tool: generate, args: *small, expect: allow, remaining: {running: 0}}
      - advance: 10m
      - {tool: generate, args: *small, repeat: 3, expect: allow}

  - name: the budget warns once, and returns at midnight in Berlin
    steps:
      - {tool: generate, args: {max_tokens: 79999}, expect: allow, warning: none}
      - {tool: generate, args: {max_tokens: 1}, expect: allow, warning: tokens}
      - advance: 1h
      - {tool: generate, args: {max_tokens: 18000}, expect: allow, warning: none}
      - {tool: generate, args: {max_tokens: 4000}, expect: deny, message: Up to 2000 would fit now, retry_after: 1h}
      - advance: 1h
      - {tool: generate, args: {max_tokens: 100000}, expect: allow, warning: tokens}

  - name: a boost lifts the cap for an hour
    start: 2030-01-15T09:00:00Z
    steps:
      - {tool: generate, args: {max_tokens: 100000}, expect: allow}
      - {boost: tokens, add: 50000, duration: 1h}
      - {tool: generate, args: {max_tokens: 20000}, expect: allow, remaining: {tokens: 30000}}
      - advance: 1h
      - {tool: generate, args: {max_tokens: 1}, expect: deny, reason: rate_limited}
