description: Staff file expenses within their department's budget, and finance pays them.
default: deny
tools:
  file_expense:
    limits:
      - {max: 1000, window: day, increment_from: args.amount, scope: policy, by: [attrs.department]}
  pay_expense:
    require:
      - conditions: [{path: attrs.may_pay, op: eq, value: true}]
        on_deny: Only finance can pay an expense.
