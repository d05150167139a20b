default: deny
tools:
  once: {}
  echo:
    require:
      - conditions: [{path: attrs.level, op: gte, value: 2}]
        on_deny: Ask a senior.
