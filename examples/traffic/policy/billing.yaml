description: Agents that refund payments. Amounts are in dollars.
default: deny
tools:
  get_payment: {}
  create_refund:
    require:
      - conditions: [{path: args.amount, op: lte, value: 5000}]
        on_deny: Hand refunds above 5000 to the finance team.
    approve_if:
      - conditions: [{path: args.amount, op: gt, value: 500}]
    limits:
      - {counter: refunded, max: 20000, window: day, increment_from: args.amount, scope: tenant}
