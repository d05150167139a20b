description: Agents that read, change and release code.
default: deny
all_tools:
  limits: [{counter: calls, max: 300, window: minute}]
tools:
  search_code: {}
  get_file:
    require:
      - conditions: [{path: args.path, op: exists}]
    deny_if:
      - conditions: [{path: args.path, op: glob, value: ["**/.env*"]}]
        on_deny: Files of secrets are not for agents.
  push_files:
    require:
      - conditions: [{path: args.branch, op: neq, value: main}]
        on_deny: Push to a branch, and open a pull request.
    limits: [{counter: pushes, max: 1000, window: hour}]
  deploy:
    require:
      - conditions: [{path: args.environment, op: in, value: [staging, production]}]
    approve_if:
      - conditions: [{path: args.environment, op: eq, value: production}]
    approval_timeout: 30m
