description: Agents that read the web and call a language model.
default: deny
tools:
  fetch_page:
    limits: [{counter: pages, max: 60, window: minute}]
  generate:
    limits:
      - {counter: tokens, max: 2000000, period: day, increment_from: args.max_tokens, warn_at: 0.8}
