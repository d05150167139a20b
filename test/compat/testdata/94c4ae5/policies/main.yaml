# Every span is so long that nothing lapses during a test, and that a slice all but never ends in one.
default: deny
tools:
  exact:
    limits: [{counter: exact, max: 3, window: 360d}]
  sliced:
    limits: [{counter: sliced, max: 5000, window: 360d, increment_from: args.amount}]
  unnamed:
    limits: [{max: 1, window: 360d}]
  shadowed:
    deny_if: [{mode: shadow, conditions: []}]
  trial:
    limits: [{counter: trial, max: 5, window: 360d, mode: shadow}]
  scoped:
    limits:
      - {counter: per_session, max: 9, window: 360d, scope: session}
      - {counter: per_repo, max: 9, window: 360d, by: [args.repo, tool]}
      - {counter: per_policy, max: 9, window: 360d, scope: policy}
      - {counter: per_tenant, max: 9, window: 360d, scope: tenant}
      - {counter: per_server, max: 9, window: 360d, scope: server}
      - {counter: everyone, max: 9, window: 360d, scope: global}
  pay:
    approve_if: [{conditions: []}]
    approval_timeout: 100d
  sync:
    limits:
      - {counter: own, max: 9, window: 360d}
      - {counter: shared, max: 9, window: 360d, scope: server}
  deploy:
    approve_if: [{conditions: []}]
    approval_timeout: 100d
    limits:
      - {counter: own, max: 9, window: 360d}
      - {counter: shared, max: 9, window: 360d, scope: server}
