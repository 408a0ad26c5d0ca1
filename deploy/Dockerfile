# Untested: no container engine has built this file.
# From the repository's root: docker build -f deploy/Dockerfile -t connector .
FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p connector-cli

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 connector \
    && install -d -o connector -m 0700 /var/lib/connector
COPY --from=build /source/target/release/connector /usr/local/bin/
USER connector
ENV CONNECTOR_DATA_DIR=/var/lib/connector CONNECTOR_LISTEN=0.0.0.0:8050
VOLUME /var/lib/connector
EXPOSE 8050
ENTRYPOINT ["connector"]
CMD ["serve"]
