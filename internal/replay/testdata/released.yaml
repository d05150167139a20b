version: "1"
default: deny
tools:
  search:
    limits: [{counter: searches, max: 2, window: hour}]
