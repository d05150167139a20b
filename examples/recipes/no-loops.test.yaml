tests:
  - name: the fourth identical call waits, and others go on
    steps:
      - {tool: search, args: {text: cats, page: 1}, repeat: 3, expect: allow}
      - {tool: search, args_json: '{"page": 1, "text": "cats"}', expect: deny, reason: rate_limited, message: the same call, retry_after: 1m}
      - {tool: search, args: {text: cats, page: 2}, expect: allow}
      - {tool: browse, args: {text: cats, page: 1}, expect: allow}
      - advance: 1m
      - {tool: search, args: {text: cats, page: 1}, expect: allow}
