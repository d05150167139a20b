apiVersion: v1
kind: Service
metadata:
  name: tollgate
spec:
  # Headless, so that gRPC clients see every replica. A cluster IP would pin each client to one.
  clusterIP: None
  ports:
    - {name: grpc, port: 7470, targetPort: grpc}
    - {name: http, port: 7471, targetPort: http}
