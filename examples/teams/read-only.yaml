# Agents that only report on tickets.
version: "1"
default: deny
tools:
  get_*: {}
  list_*: {}
