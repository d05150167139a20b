# Tests quickstart.json, the policy of the same name. Run it with: tollgate test examples
grant: lab-agent
tests:
  - name: ten calls in any minute
    steps:
      - {tool: batch_sample_tool, repeat: 10, expect: allow, remaining: 0}
      - {tool: batch_sample_tool, expect: deny, reason: rate_limited, retry_after: 60s}
      - advance: 59s
      - {tool: batch_sample_tool, expect: deny, retry_after: 1s}
      - advance: 1s
      - {tool: batch_sample_tool, expect: allow, remaining: 9}

  - name: each grant has its own ten, whatever its session
    steps:
      - {tool: batch_sample_tool, session: first, repeat: 10, expect: allow}
      - {tool: batch_sample_tool, session: second, expect: deny, reason: rate_limited}
      - {tool: batch_sample_tool, grant: other-agent, expect: allow, remaining: 9}

  - name: no other tool
    steps:
      - {tool: delete_results, expect: deny, reason: not_listed}
