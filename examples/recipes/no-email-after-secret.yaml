default: deny
tools:
  read_file:
    require:
      - conditions: [{path: args.path, op: exists}]
  send_email:
    deny_if:
      - after: {tool: read_file, within: 1h, conditions: [{path: args.path, op: glob, value: "**/.env*"}]}
        on_deny: You read a secret in the last hour, so you may not send email.
