module github.com/tollgate/tollgate/tools/extmcp

go 1.26.0

tool github.com/tollgate/tollgate/tools/extmcp

require (
	github.com/agentgateway/agentgateway/api v0.0.0-20261002153356-ea5608642b9d
	google.golang.org/grpc v1.85.0
	google.golang.org/protobuf v1.36.12
)

require (
	github.com/golang/protobuf v1.5.4 // indirect
	github.com/planetscale/vtprotobuf v0.6.1-0.20240409071808-615f978279ca // indirect
	golang.org/x/net v0.63.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20261202194610-22e8acf14972 // indirect
	istio.io/istio v0.0.0-20260827124520-eed52ebb66ad // indirect
)
