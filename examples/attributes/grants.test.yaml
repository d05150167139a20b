policy: .
grant: ann
attrs: {groups: [staff], department: sales}
tests:
  - name: only finance pays, whatever a token says of may_pay
    steps:
      - {tool: pay_expense, expect: deny, reason: rule}
      - {tool: pay_expense, attrs: {groups: [staff], may_pay: true}, expect: deny, reason: rule}
      - {tool: pay_expense, attrs: {groups: [staff, finance]}, expect: allow}
  - name: a department shares its budget
    steps:
      - {tool: file_expense, args: {amount: 1000}, expect: allow}
      - {tool: file_expense, args: {amount: 1}, grant: bob, expect: deny, reason: rate_limited}
      - {tool: file_expense, args: {amount: 1}, attrs: {groups: [staff], department: legal}, expect: allow}
  - name: those who have left and strangers get nothing
    attrs: {groups: [finance], status: left}
    steps:
      - {tool: pay_expense, expect: deny, reason: no_policy}
      - {tool: pay_expense, attrs: {}, expect: deny, reason: no_policy}
