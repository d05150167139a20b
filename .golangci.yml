version: "2"
run:
  timeout: 10m
  build-tags: [interop]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tollgate/tollgate]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forcetypeassert
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      check: [switch, map]
      explicit-exhaustive-map: true
    gocyclo:
      min-complexity: 22
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point one way: cli -> server, adapters, proxy -> decision -> counters, policy.
      rules:
        core:
          files: ["**/decision/*.go", "**/counters/*.go", "**/internal/policy/*.go", "!$test"]
          deny:
            - {pkg: github.com/tollgate/tollgate/gen, desc: the core does not know the wire}
            - {pkg: google.golang.org, desc: the core does not know the wire}
            - {pkg: connectrpc.com, desc: the core does not know the wire}
            - {pkg: github.com/redis, desc: the core does not know Redis}
            - {pkg: github.com/tollgate/tollgate/internal/server/wire, desc: imports point inwards}
            - {pkg: github.com/tollgate/tollgate/internal/events/telemetry, desc: imports point inwards}
        below-decision:
          files: ["**/counters/**", "**/internal/policy/*.go", "!$test"]
          deny:
            - {pkg: github.com/tollgate/tollgate/decision, desc: imports point inwards}
        adapters:
          files: ["**/internal/{mcp,forwardauth,envoy,agentgateway,proxy,upstream}/*.go", "!$test"]
          deny:
            - {pkg: github.com/tollgate/tollgate/internal/policy, desc: adapters only ask an engine}
        below-cli:
          files: ["$all", "!**/internal/cli/*.go", "!**/internal/app/*.go", "!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/tollgate/tollgate/internal/cli, desc: imports point inwards}
            - {pkg: github.com/tollgate/tollgate/internal/server, desc: only app wires a server}
            - {pkg: github.com/tollgate/tollgate/counters/redisstore, desc: only app picks a store}
