ARG GO_IMAGE=docker.io/library/golang:1.26

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY audit audit
COPY cmd cmd
COPY internal internal
COPY render render
COPY report report
ARG TARGETOS TARGETARCH VERSION=devel
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o driftaudit ./cmd/driftaudit

FROM scratch
LABEL org.opencontainers.image.source="https://github.com/driftaudit/driftaudit" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/driftaudit /driftaudit
USER 65532:65532
ENTRYPOINT ["/driftaudit"]
