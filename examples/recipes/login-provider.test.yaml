tests:
  - name: only finance refunds, whatever the arguments claim
    steps:
      - {tool: create_refund, args: {amount: 5}, attrs: {email: a@example.com, groups: [staff, finance]}, expect: allow}
      - {tool: create_refund, args: {amount: 5, groups: [finance]}, attrs: {email: b@example.com, groups: [staff]}, expect: deny, reason: rule}
      - {tool: create_refund, args: {amount: 5}, expect: deny, reason: rule}

  - name: a person's agents share one budget
    attrs: {email: a@example.com, groups: [finance]}
    steps:
      - {grant: laptop, tool: create_refund, args: {amount: 1000}, expect: allow}
      - {grant: phone, tool: create_refund, args: {amount: 1}, expect: deny, reason: rate_limited}
      - {grant: phone, tool: create_refund, args: {amount: 1}, attrs: {email: b@example.com, groups: [finance]}, expect: allow}
