default: deny
tools:
  push:
    limits:
      - {counter: own, max: 9, window: hour}
      - {counter: team, max: 1, window: hour, scope: tenant}
      - {counter: repo, max: 9, window: hour, scope: tenant, by: [args.repo]}
      - {counter: host, max: 9, window: hour, scope: server}
      - {counter: pool, max: 9, window: hour, scope: policy}
      - {counter: everyone, max: 9, window: hour, scope: global}
