FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/ ./cmd/...

# Alpine has the certificate authorities for the mirror, and wget for health checks.
FROM alpine:3
RUN adduser -D -H -u 10001 keepword && install -d -o keepword -m 0700 /data
COPY --from=build /out/ /usr/local/bin/
USER 10001
ENV KEEPWORD_DATA=/data
CMD ["keepword", "--help"]
