# The policy behind the gateway examples: 10 calls a minute for each grant, by whichever route.
version: "1"
default: deny
hide: [get-env]

tools:
  echo:
    limits:
      - {counter: echoes, max: 10, window: minute}
