default: deny
tools:
  buy:
    limits:
      - {counter: spend, window: hour, max: 10, increment_from: args.price}
      - {counter: running, concurrent: 1, lease: 1h}
