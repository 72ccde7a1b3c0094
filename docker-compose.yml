# Ten simulated hospitals: `docker compose up`. docs/compose.md explains the variables and the files in compose/.
name: fedbridge

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  init: true
  logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}

x-build: &build
  context: .
  args:
    BASE_IMAGE: ${BASE_IMAGE:-python:3.14-slim-trixie}

x-offline: &offline
  FEDBRIDGE_MODELS: /models
x-models: &models ${MODELS:-models}:/models:ro
# Every hospital maps the same converted weights. The mount is read-only, so hospitals can't communicate through it.
x-cache: &cache cache:/cache:ro

x-from-node-image: &from-node-image
  <<: *confined
  image: ${REGISTRY:-localhost/fedbridge}/hospital-node:${TAG:-0.2.0}
  pull_policy: never # `setup` builds it.

x-everywhere: &everywhere
  consortium:
  hospital-1:
  hospital-2:
  hospital-3:
  hospital-4:
  hospital-5:
  hospital-6:
  hospital-7:
  hospital-8:
  hospital-9:
  hospital-10:

x-hospital: &hospital
  <<: *from-node-image
  restart: unless-stopped
  depends_on:
    invite: {condition: service_completed_successfully}
  environment:
    <<: *offline
    FEDBRIDGE_CREDENTIALS: /data/credentials
    FEDBRIDGE_CONFIG: /data/credentials/config.toml

services:
  setup:
    <<: *from-node-image
    build: {<<: *build, dockerfile: services/hospital-node/Dockerfile}
    pull_policy: build
    command:
      - sh
      - -ec
      - fedbridge simulation check; fedbridge models fetch; fedbridge models convert; fedbridge credentials consortium --out /data
    environment: {<<: *offline, HF_ENDPOINT: "${HF_ENDPOINT:-https://huggingface.co}"}
    healthcheck: {disable: true}
    networks: [outside]
    volumes:
      - ${MODELS:-models}:/models
      - cache:/cache
      - server:/data/server
      - knowledge:/data/knowledge
      - gateway:/data/gateway

  knowledge:
    <<: *confined
    image: ${REGISTRY:-localhost/fedbridge}/knowledge:${TAG:-0.2.0}
    build: {<<: *build, dockerfile: services/knowledge/Dockerfile}
    pull_policy: build
    restart: unless-stopped
    depends_on: &after-setup
      setup: {condition: service_completed_successfully}
    environment:
      <<: *offline
      FEDBRIDGE_CREDENTIALS: /data/credentials
      FEDBRIDGE_PUBLIC_URL: https://knowledge:8703
    networks: [consortium]
    volumes: [knowledge:/data, *models, *cache]

  server:
    <<: *confined
    image: ${REGISTRY:-localhost/fedbridge}/server:${TAG:-0.2.0}
    build: {<<: *build, dockerfile: services/server/Dockerfile}
    pull_policy: build
    restart: unless-stopped
    depends_on: *after-setup
    environment:
      <<: *offline
      FEDBRIDGE_CREDENTIALS: /data/credentials
      FEDBRIDGE_PUBLIC_URL: https://server:8701
      FEDBRIDGE_KNOWLEDGE_ACCESS: /data/credentials/knowledge.json
      FEDBRIDGE_PAGES_PORT: "8705"
      FEDBRIDGE_PAGES_URL: http://127.0.0.1:${CONSOLE_PORT:-8701}
      # Single sign-on to the console. Forwarded only if they are set.
      FEDBRIDGE_OIDC_ISSUER:
      FEDBRIDGE_OIDC_CLIENT_ID:
      FEDBRIDGE_OIDC_CLIENT_SECRET:
      FEDBRIDGE_OIDC_ROLES:
    networks: {<<: *everywhere, outside: null}
    ports: ["127.0.0.1:${CONSOLE_PORT:-8701}:8705"]
    volumes: [server:/data, *models]

  gateway:
    <<: *confined
    image: ${REGISTRY:-localhost/fedbridge}/gateway:${TAG:-0.2.0}
    build: {<<: *build, dockerfile: services/gateway/Dockerfile}
    pull_policy: build
    restart: unless-stopped
    depends_on: *after-setup
    environment:
      <<: *offline
      FEDBRIDGE_EMERGENCY_NUMBER: ${EMERGENCY_NUMBER:-}
      FEDBRIDGE_CREDENTIALS: /data/credentials
      FEDBRIDGE_PUBLIC_URL: http://127.0.0.1:${PORT:-8700}
      FEDBRIDGE_SERVER_ACCESS: /data/credentials/server.json
    networks: [consortium, outside]
    ports: ["127.0.0.1:${PORT:-8700}:8700"]
    volumes: [gateway:/data, *models, *cache]

  # `invite` and `demo` simulate the operator and each hospital's administrator.
  invite:
    <<: *from-node-image
    command: fedbridge simulation invite --out /data
    depends_on: *after-setup
    healthcheck: {disable: true}
    networks: [consortium]
    volumes: &every-volume
      - demo:/data
      - server:/data/server
      - knowledge:/data/knowledge
      - gateway:/data/gateway
      - hospital-1:/data/hospital-1
      - hospital-2:/data/hospital-2
      - hospital-3:/data/hospital-3
      - hospital-4:/data/hospital-4
      - hospital-5:/data/hospital-5
      - hospital-6:/data/hospital-6
      - hospital-7:/data/hospital-7
      - hospital-8:/data/hospital-8
      - hospital-9:/data/hospital-9
      - hospital-10:/data/hospital-10

  demo:
    <<: *from-node-image
    command: fedbridge simulation run --out /data --announce http://127.0.0.1:${PORT:-8700} --ready-file /tmp/ready
    depends_on:
      invite: {condition: service_completed_successfully}
    environment: {DEMO_ROUNDS: "${ROUNDS:-2}"}
    healthcheck: {test: [CMD, test, -e, /tmp/ready], interval: 5s, start_period: 30m}
    networks: *everywhere
    volumes: *every-volume

  hospital-1: {<<: *hospital, networks: [hospital-1], volumes: [hospital-1:/data, *models, *cache]}
  hospital-2: {<<: *hospital, networks: [hospital-2], volumes: [hospital-2:/data, *models, *cache]}
  hospital-3: {<<: *hospital, networks: [hospital-3], volumes: [hospital-3:/data, *models, *cache]}
  hospital-4: {<<: *hospital, networks: [hospital-4], volumes: [hospital-4:/data, *models, *cache]}
  hospital-5: {<<: *hospital, networks: [hospital-5], volumes: [hospital-5:/data, *models, *cache]}
  hospital-6: {<<: *hospital, networks: [hospital-6], volumes: [hospital-6:/data, *models, *cache]}
  hospital-7: {<<: *hospital, networks: [hospital-7], volumes: [hospital-7:/data, *models, *cache]}
  hospital-8: {<<: *hospital, networks: [hospital-8], volumes: [hospital-8:/data, *models, *cache]}
  hospital-9: {<<: *hospital, networks: [hospital-9], volumes: [hospital-9:/data, *models, *cache]}
  hospital-10: {<<: *hospital, networks: [hospital-10], volumes: [hospital-10:/data, *models, *cache]}

networks:
  outside: {}
  consortium: &closed {internal: true}
  # Each connects one hospital to the server, and has no other route.
  hospital-1: *closed
  hospital-2: *closed
  hospital-3: *closed
  hospital-4: *closed
  hospital-5: *closed
  hospital-6: *closed
  hospital-7: *closed
  hospital-8: *closed
  hospital-9: *closed
  hospital-10: *closed

volumes:
  models:
  cache:
  demo:
  server:
  knowledge:
  gateway:
  hospital-1:
  hospital-2:
  hospital-3:
  hospital-4:
  hospital-5:
  hospital-6:
  hospital-7:
  hospital-8:
  hospital-9:
  hospital-10:
