# One real hospital. In this directory:
#   FEDBRIDGE_INVITATION=fbi1_... docker compose up --detach
# Once the node has joined, it needs no invitation. Its other settings are in config.toml.
name: fedbridge-hospital

services:
  node:
    image: ${REGISTRY:-localhost/fedbridge}/hospital-node:${TAG:-0.2.0}
    build:
      context: ../..
      dockerfile: services/hospital-node/Dockerfile
      args:
        BASE_IMAGE: ${BASE_IMAGE:-python:3.14-slim-trixie}
    pull_policy: build
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    init: true
    logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}
    environment:
      FEDBRIDGE_CONFIG: /etc/fedbridge/config.toml
      # PUBLIC_URL is that of a reverse proxy that terminates TLS.
      FEDBRIDGE_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:${PORT:-8704}}
      FEDBRIDGE_BEHIND_INGRESS: ${PUBLIC_URL:+true}
      FEDBRIDGE_MODELS: ${MODELS:+/models}
      FEDBRIDGE_CA_BUNDLE: ${CA_BUNDLE:+/etc/fedbridge/ca.pem}
      # An import is staged in temporary files, and /tmp is a tmpfs.
      TMPDIR: /data
      # Forwarded only if they are set.
      FEDBRIDGE_INVITATION:
      FEDBRIDGE_OIDC_CLIENT_SECRET:
      HF_ENDPOINT:
      HF_TOKEN:
      HTTPS_PROXY:
      NO_PROXY:
    ports: ["127.0.0.1:${PORT:-8704}:8704"]
    volumes:
      - data:/data
      - cache:/cache
      - ${MODELS:-models}:/models:ro
      - ${CA_BUNDLE:-./config.toml}:/etc/fedbridge/ca.pem:ro
      - ./config.toml:/etc/fedbridge/config.toml:ro

volumes:
  data:
  cache:
  models:
