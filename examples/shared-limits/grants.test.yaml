tests:
  - name: ten calls a minute
    grant: alice
    steps:
      - {tool: echo, repeat: 10, expect: allow}
      - {tool: echo, expect: deny, reason: rate_limited}
      - {tool: get-env, expect: deny, reason: hidden}
