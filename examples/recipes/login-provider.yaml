default: deny
tools:
  create_refund:
    require:
      - conditions: [{path: attrs.groups, op: contains, value: finance}]
        on_deny: Only the finance team may refund.
    limits:
      - {max: 1000, window: day, increment_from: args.amount, scope: policy, by: [attrs.email]}
