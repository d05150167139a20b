version: v2
modules:
  - path: proto
  - path: internal/adapter/agentgateway/extmcp
    lint: {ignore: [internal/adapter/agentgateway/extmcp]} # its names are not ours
lint:
  use: [STANDARD, COMMENTS]
breaking:
  use: [FILE]
