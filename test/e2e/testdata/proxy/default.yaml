default: deny
hide: [get-env]
tools:
  ask: {}
  pay: {approve_if: [{conditions: []}]}
  die: {limits: [{counter: deaths, max: 100, window: hour}]}
  stall: {limits: [{counter: stalls, max: 100, window: hour}]}
  once: {limits: [{counter: once, max: 1, window: hour}]}
  echo:
    deny_if:
      - conditions: [{path: args.text, op: eq, value: forbidden}]
        on_deny: Say something else.
