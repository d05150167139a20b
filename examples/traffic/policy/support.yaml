description: Agents that answer tickets.
default: deny
hide: [delete_customer]
all_tools:
  limits: [{counter: calls, max: 300, window: minute}]
tools:
  get_ticket: {}
  search_articles: {}
  send_reply:
    limits:
      - {counter: team_replies, max: 80, window: minute, scope: tenant}
