default: deny
tools:
  push:
    limits:
      - {counter: host, max: 9, window: hour, scope: server}
      - {counter: pool, max: 9, window: hour, scope: policy}
      - {counter: pages, max: 9, window: hour, scope: global}
