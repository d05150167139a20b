tests:
  - name: a secret stops email for an hour, in every session of that grant
    steps:
      - {tool: read_file, args: {path: /app/README.md}, expect: allow}
      - {tool: send_email, expect: allow}
      - {tool: read_file, args: {path: /app/.env.local}, session: first, expect: allow}
      - {tool: send_email, session: second, expect: deny, reason: rule, message: You read a secret}
      - {tool: send_email, grant: other, expect: allow}
      - advance: 59m 59s
      - {tool: send_email, expect: deny, reason: rule}
      - advance: 1s
      - {tool: send_email, expect: allow}

  - name: another spelling of the path does not help
    steps:
      - {grant: a, tool: read_file, args: {path: .env/}, expect: allow}
      - {grant: a, tool: send_email, expect: deny, reason: rule}
      - {grant: b, tool: read_file, args: {path: a/../.env}, expect: allow}
      - {grant: b, tool: send_email, expect: deny, reason: rule}
      - {grant: c, tool: read_file, args: {path: [.env]}, expect: allow}
      - {grant: c, tool: send_email, expect: deny, reason: rule}
      - {tool: read_file, args: {file: .env}, expect: deny, reason: rule}
