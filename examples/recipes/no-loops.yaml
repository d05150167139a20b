default: allow
all_tools:
  limits:
    - {max: 3, window: minute, by: [tool, args], on_deny: You keep making the same call. Try something else.}
    - {max: 120, window: minute}
