tests:
  - name: from nine to five on a Friday, and not on Saturday
    start: 2030-01-04T08:59:59+01:00
    steps:
      - {tool: deploy, expect: deny, reason: rule}
      - advance: 1s
      - {tool: deploy, expect: allow}
      - advance: 7h 59m 59s
      - {tool: deploy, expect: allow}
      - advance: 1s
      - {tool: deploy, expect: deny, reason: rule}
      - advance: 19h
      - {tool: deploy, expect: deny, reason: rule}

  - name: the office opens an hour earlier by UTC in summer
    start: 2030-07-01T07:00:00Z
    steps:
      - {tool: deploy, expect: allow}
