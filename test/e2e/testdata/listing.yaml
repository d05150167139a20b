default: deny
tools:
  write:
    limits:
      - {counter: plain, max: 5, window: hour}
      - {counter: chat, max: 5, window: hour, scope: session}
      - {counter: repo, max: 5, window: hour, by: [args.repo]}
