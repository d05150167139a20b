version: v2
plugins:
  - {local: protoc-gen-go, out: internal/adapter/agentgateway/extmcp, opt: paths=source_relative}
  - {local: protoc-gen-go-grpc, out: internal/adapter/agentgateway/extmcp, opt: paths=source_relative}
