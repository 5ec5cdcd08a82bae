# Three NATS nodes and the four services. docs/cluster.md says how to start them.
name: keepword

x-nats: &nats
  image: nats:2.15-alpine
  restart: unless-stopped
  configs: [{source: nats, target: /etc/nats/keepword.conf}]
  # Compose recreates a container when its environment changes, but not when only a config's content does.
  environment:
    KEEPWORD_NATS_PASSWORD: ${KEEPWORD_NATS_PASSWORD}
    KEEPWORD_NATS_AGENTS: ${KEEPWORD_NATS_AGENTS:-}
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 60s

x-service: &service
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  stop_grace_period: 30s
  depends_on: [nats-1, nats-2, nats-3]
  configs: [{source: settings, target: /etc/keepword/settings.toml}]
  environment: &environment
    KEEPWORD_SETTINGS: /etc/keepword/settings.toml
    KEEPWORD_DATA: /data
    KEEPWORD_HEALTH: 0.0.0.0:7421
    KEEPWORD_NATS: "nats://keepword:${KEEPWORD_NATS_PASSWORD:?set it to random letters and digits}@nats-1:4222,\
      nats://keepword:${KEEPWORD_NATS_PASSWORD}@nats-2:4222,\
      nats://keepword:${KEEPWORD_NATS_PASSWORD}@nats-3:4222"
    KEEPWORD_NATS_MONITOR: http://nats-1:8222,http://nats-2:8222,http://nats-3:8222
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:7421/readyz"]
    interval: 5s
    start_period: 60s

services:
  nats-1:
    <<: *nats
    command: [nats-server, --config, /etc/nats/keepword.conf, --name, nats-1]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats-1:/data"]

  nats-2:
    <<: *nats
    command: [nats-server, --config, /etc/nats/keepword.conf, --name, nats-2]
    ports: ["127.0.0.1:4223:4222"]
    volumes: ["nats-2:/data"]

  nats-3:
    <<: *nats
    command: [nats-server, --config, /etc/nats/keepword.conf, --name, nats-3]
    ports: ["127.0.0.1:4224:4222"]
    volumes: ["nats-3:/data"]

  # The volumes of ingest and the attestor have no name, so each replica gets its own.
  ingest:
    <<: *service
    command: [ingest, --replicas, "3", --http, "0.0.0.0:7420", --require-credentials]
    environment:
      <<: *environment
      KEEPWORD_TOKEN: ${KEEPWORD_TOKEN:?set it to a random token for the operator}
    ports: ["127.0.0.1:7420-7429:7420"]
    volumes: [/data]

  attestor:
    <<: *service
    command: [attestor, --replicas, "3"]
    volumes: [/data]

  verifier:
    <<: *service
    command: [verifier, --replicas, "3"]
    environment:
      <<: *environment
      KEEPWORD_SIGNING_KEY: ${KEEPWORD_SIGNING_KEY:?set it to the output of keepword key new}
    volumes: ["verifier:/data"]

  # It is off without an API key.
  persister:
    <<: *service
    command: [persister, --replicas, "3"]
    environment:
      <<: *environment
      CATHEDRAL_URL: ${CATHEDRAL_URL:-}
      CATHEDRAL_API_KEY: ${CATHEDRAL_API_KEY:-}
      KEEPWORD_SEAL_KEY: ${KEEPWORD_SEAL_KEY:-}
    volumes: ["persister:/data"]

volumes:
  nats-1:
  nats-2:
  nats-3:
  verifier:
  persister:

configs:
  settings:
    file: ${KEEPWORD_SETTINGS:-/dev/null}
  nats:
    # The accounts are those that `keepword agent accounts` prints.
    content: |
      listen: "0.0.0.0:4222"
      http: "0.0.0.0:8222"
      jetstream {store_dir: "/data", sync_interval: always}
      cluster {
        name: keepword
        listen: "0.0.0.0:6222"
        no_advertise: true
        authorization {user: route, password: "${KEEPWORD_NATS_PASSWORD}"}
        routes: [
          "nats://route:${KEEPWORD_NATS_PASSWORD}@nats-1:6222"
          "nats://route:${KEEPWORD_NATS_PASSWORD}@nats-2:6222"
          "nats://route:${KEEPWORD_NATS_PASSWORD}@nats-3:6222"
        ]
      }
      accounts {
        KEEPWORD {
          jetstream: enabled
          users: [{user: keepword, password: "${KEEPWORD_NATS_PASSWORD}"}]
          exports: [
            {service: "keepword.msg.*.*", accounts: [AGENTS]}
            {service: "keepword.refusal.*", accounts: [AGENTS]}
            {service: "keepword.verify.*", accounts: [AGENTS], response_threshold: "1h"}
            {service: "keepword.inbox.*", accounts: [AGENTS], response_threshold: "1h"}
            {service: "keepword.channel.*", accounts: [AGENTS], response_threshold: "1h"}
            {service: "keepword.tasks.*", accounts: [AGENTS], response_threshold: "1h"}
            {service: "keepword.claim.*", accounts: [AGENTS], response_threshold: "1h"}
            {service: "keepword.outcome.*", accounts: [AGENTS], response_threshold: "1h"}
            {service: "keepword.receipt.*", accounts: [AGENTS], response_threshold: "1h"}
            {service: "keepword.trust.*", accounts: [AGENTS], response_threshold: "1h"}
            {service: "keepword.available.*", accounts: [AGENTS], response_threshold: "1h"}
            {stream: "keepword.refusals.verdict.*", accounts: [AGENTS]}
          ]
          imports: [{service: {account: AGENTS, subject: "keepword.probe.*"}}]
        }
        AGENTS {
          users: [${KEEPWORD_NATS_AGENTS:-}]
          exports: [{service: "keepword.probe.*", accounts: [KEEPWORD], response_threshold: "1h"}]
          imports: [
            {service: {account: KEEPWORD, subject: "keepword.msg.*.*"}}
            {service: {account: KEEPWORD, subject: "keepword.refusal.*"}}
            {service: {account: KEEPWORD, subject: "keepword.verify.*"}}
            {service: {account: KEEPWORD, subject: "keepword.inbox.*"}}
            {service: {account: KEEPWORD, subject: "keepword.channel.*"}}
            {service: {account: KEEPWORD, subject: "keepword.tasks.*"}}
            {service: {account: KEEPWORD, subject: "keepword.claim.*"}}
            {service: {account: KEEPWORD, subject: "keepword.outcome.*"}}
            {service: {account: KEEPWORD, subject: "keepword.receipt.*"}}
            {service: {account: KEEPWORD, subject: "keepword.trust.*"}}
            {service: {account: KEEPWORD, subject: "keepword.available.*"}}
            {stream: {account: KEEPWORD, subject: "keepword.refusals.verdict.*"}}
          ]
        }
      }
