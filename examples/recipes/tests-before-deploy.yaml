default: deny
tools:
  "run_tests*": {}
  deploy:
    require:
      - after: {tool: "run_tests*", within: 30m, same: [args.repo]}
        on_deny: Run this repository's tests first.
