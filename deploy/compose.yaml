# Untested: no container engine has run this file.
# One PostgreSQL, and a service for each role. Set POSTGRES_PASSWORD to letters and digits, then:
#   docker compose -f deploy/compose.yaml up --build --scale push=2
name: connector

x-connector: &connector
  build: { context: .., dockerfile: deploy/Dockerfile }
  environment:
    CONNECTOR_DATABASE_URL: postgres://connector:${POSTGRES_PASSWORD:?set it to a long random word}@database/connector
    CONNECTOR_ALERT_WEBHOOK: ${CONNECTOR_ALERT_WEBHOOK:-}
    CONNECTOR_ADMIN_URL: ${CONNECTOR_ADMIN_URL:-http://127.0.0.1:8050}
  # Every process needs the same keys, which the first one makes here. Back this volume up.
  volumes: [keys:/var/lib/connector]
  depends_on:
    database: { condition: service_healthy }
  restart: unless-stopped
  # Longer than the longest delivery.timeout, so that calls in flight are answered.
  stop_grace_period: 45s

services:
  api:
    <<: *connector
    command: [serve, --role, api]
    # Put a proxy that speaks TLS in front of this port.
    ports: ["127.0.0.1:8050:8050"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8050/health/ready"]
  fetch:
    <<: *connector
    command: [serve, --role, fetch]
  push:
    <<: *connector
    command: [serve, --role, push]
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: connector
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, connector]
      interval: 5s
    restart: unless-stopped

volumes:
  database:
  keys:
