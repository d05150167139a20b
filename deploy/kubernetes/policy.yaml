# Replace this with your own; see docs/policies.md.
version: "1"
default: deny
tools:
  batch_sample_tool:
    limits:
      - {max: 10, window: minute}
