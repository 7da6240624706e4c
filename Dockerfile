# The server, with git, git-lfs and Checkov. Engines are downloaded and verified at first use, into the cache.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /terrace ./cmd/terrace

FROM python:3.12-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git git-lfs openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && pip install --no-cache-dir checkov==3.2.489 \
 && useradd --system --uid 10001 --create-home --home-dir /var/lib/terrace terrace
COPY --from=build /terrace /usr/local/bin/terrace
USER 10001
WORKDIR /var/lib/terrace
# The volume can hold the only copy of a state, so it must outlive the container.
ENV TERRACE_STORE=/var/lib/terrace/store TERRACE_DATA=/var/lib/terrace/data TERRACE_CACHE=/var/lib/terrace/cache
VOLUME /var/lib/terrace
EXPOSE 8080
# tini collects the processes that engines leave behind, and signals only the server.
ENTRYPOINT ["tini", "--", "terrace"]
CMD ["server", "--listen", "0.0.0.0:8080"]
