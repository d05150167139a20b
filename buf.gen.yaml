# Run scripts/generate, which puts the pinned plugins on PATH.
version: v2
clean: true
plugins:
  - {local: protoc-gen-go, out: gen, opt: paths=source_relative}
  - {local: protoc-gen-go-grpc, out: gen, opt: paths=source_relative}
  - {local: protoc-gen-connect-go, out: gen, opt: paths=source_relative}
