version: v2
modules:
  - path: proto
  - path: internal/agentgateway/extmcp
    lint: {ignore: [internal/agentgateway/extmcp]} # its names are not ours
lint:
  use: [STANDARD, COMMENTS]
breaking:
  use: [FILE]
