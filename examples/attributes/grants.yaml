# The login provider's claims choose the policy, so nobody is listed by name.
grants:
  - {grant: "*", match: {status: [left, locked]}, deny: true}
  - {grant: "*", match: {groups: finance}, policy: expenses, attrs: {may_pay: true}}
  - {grant: "*", match: {groups: staff}, policy: expenses, attrs: {may_pay: false}}
