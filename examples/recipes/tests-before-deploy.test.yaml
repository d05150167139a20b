tests:
  - name: a test run opens its own repository for half an hour
    steps:
      - {tool: deploy, args: {repo: api}, expect: deny, reason: rule, message: tests first}
      - {tool: run_tests_fast, args: {repo: api}, expect: allow}
      - {tool: deploy, args: {repo: api}, expect: allow}
      - {tool: deploy, args: {repo: web}, expect: deny, reason: rule}
      - {tool: deploy, args: {repo: api}, grant: other, expect: deny, reason: rule}
      - {tool: deploy, expect: deny, reason: invalid_arguments}
      - advance: 30m
      - {tool: deploy, args: {repo: api}, expect: deny, reason: rule}
