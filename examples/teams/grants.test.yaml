# Beside a grants.yaml, a test file tests the whole folder.
server: tickets
tests:
  - name: the first matching entry gives a grant its policy
    steps:
      - {grant: support-day, tool: send_reply, expect: allow}
      - {grant: support-retired, tool: get_ticket, expect: deny, reason: no_policy, rule: /grants/0}
      - {grant: stranger, tool: get_ticket, expect: deny, reason: no_policy}

  - name: reporting agents read, and on one server only
    grant: report-weekly
    steps:
      - {tool: list_tickets, expect: allow}
      - {tool: send_reply, expect: deny, reason: not_listed}
      - {tool: list_invoices, server: billing, expect: deny, reason: no_policy}

  - name: the lead has its own max, within the team's
    steps:
      - {grant: support-day, tool: send_reply, repeat: 20, expect: allow}
      - {grant: support-day, tool: send_reply, expect: deny, retry_after: 1h}
      - {grant: support-lead, tool: send_reply, repeat: 60, expect: allow, remaining: {replies: 0, team_replies: 0}}
      - {grant: support-night, tool: send_reply, expect: deny, rule: /tools/send_reply/limits/1, retry_after: 1d}
      - {grant: sales-emea, tool: send_reply, expect: allow, remaining: {team_replies: 79}}
