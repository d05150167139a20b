# From the repository's root: docker build -f deploy/Dockerfile -t tollgate:dev .
FROM golang:1.26.8-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -tags grpcnotrace \
    -ldflags "-s -w -X github.com/tollgate/tollgate/internal/version.stamped=$VERSION" \
    -o tollgate ./cmd/tollgate

FROM scratch
# For rediss://, the approval webhook and OTLP over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/tollgate /tollgate
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
EXPOSE 7470 7471
ENTRYPOINT ["/tollgate"]
