default: deny
tools:
  pay: {}
  echo:
    require:
      - conditions: [{path: attrs.level, op: gte, value: 2}]
        on_deny: Ask a senior.
