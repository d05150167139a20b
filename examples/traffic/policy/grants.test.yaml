tests:
  - name: the support agents share their replies
    steps:
      - {grant: support-emea, tool: send_reply, repeat: 80, expect: allow}
      - {grant: support-apac, tool: send_reply, expect: deny, reason: rate_limited}
      - {grant: support-apac, tool: get_ticket, expect: allow}
      - {grant: support-apac, tool: delete_customer, expect: deny, reason: hidden}
      - {grant: sales-trial, tool: get_ticket, expect: deny, reason: no_policy}

  - name: a person decides a large refund, and a huge one is denied
    grant: billing-refunds
    steps:
      - {tool: create_refund, args: {amount: 120}, expect: allow}
      - {tool: create_refund, args: {amount: 640}, expect: approval_required}
      - approve: true
      - {tool: create_refund, args: {amount: 640}, expect: allow, remaining: {refunded: 19240}}
      - {tool: create_refund, args: {amount: 8000}, expect: deny, message: finance team}

  - name: secrets, the main branch and production are guarded
    grant: eng-bugfixer
    steps:
      - {tool: get_file, args: {path: src/cart.ts}, expect: allow}
      - {tool: get_file, args: {path: .env}, expect: deny, reason: rule}
      - {tool: push_files, args: {branch: fix-rounding}, expect: allow}
      - {tool: push_files, args: {branch: main}, expect: deny, message: pull request}
      - {tool: deploy, args: {environment: staging}, expect: allow}
      - {tool: deploy, args: {environment: production}, expect: approval_required}

  - name: a loop meets its limit
    grant: research-crawler
    steps:
      - {tool: fetch_page, repeat: 60, expect: allow}
      - {tool: fetch_page, expect: deny, reason: rate_limited}

  - name: tokens have a daily budget
    grant: research-analyst
    steps:
      - {tool: generate, args: {max_tokens: 1800000}, expect: allow, remaining: {tokens: 200000}}
      - {tool: generate, args: {max_tokens: 200001}, expect: deny, reason: rate_limited}
