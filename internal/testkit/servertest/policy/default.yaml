default: deny
hide: [drop_table]
tools:
  ping: {}
  search: {limits: [{counter: searches, max: 3, window: hour}]}
  send: {limits: [{counter: sends, max: 1, window: hour}]}
  fetch: {limits: [{counter: fetches, max: 1000000, window: hour}]}
  echo: {deny_if: [{conditions: [{path: args.text, op: eq, value: forbidden}]}]}
