default: deny
hide: [get_secret]
tools:
  "get_*": {}
  push:
    limits: [{counter: pushes, max: 1, window: hour, by: [args.repo]}]
  build:
    limits: [{counter: builds, max: 2, window: hour, scope: tenant}]
  comment:
    limits: [{counter: comments, max: 1, window: hour, mode: shadow}]
