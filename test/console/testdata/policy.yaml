default: deny
tools:
  ping: {}
  send:
    limits: [{counter: sends, max: 2, window: day}]
  refund:
    require:
      - conditions: [{path: args.amount, op: lte, value: 5000}]
        on_deny: Hand large refunds to the finance team.
    approve_if:
      - conditions: [{path: args.amount, op: gt, value: 500}]
  held_*:
    action: allow
    approve_if: [{conditions: []}]
  brief:
    approve_if: [{conditions: []}]
    approval_timeout: 1s
