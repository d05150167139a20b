# An agent that calls a language model, where a call's cost is known only once it has run.
version: "1"
default: deny

tools:
  generate:
    limits:
      # A call keeps its place until it is settled or refunded, or for 10 minutes.
      - {counter: running, concurrent: 3, lease: 10m}
      # A call reserves the most that it may use, and pays for what it did use.
      - counter: tokens
        max: 100000
        period: month
        timezone: Europe/Berlin
        increment_from: args.max_tokens
        settle_from: result.structuredContent.tokens
        warn_at: 0.8
