# Agents that answer tickets.
version: "1"
default: deny
tools:
  get_*: {}
  list_*: {}
  send_reply:
    limits:
      - {counter: replies, max: 20, window: hour} # named, so that grants.yaml can raise it
      - {counter: team_replies, max: 80, window: day, scope: tenant}
