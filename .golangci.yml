version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    misspell:
      ignore-rules: [artefact, artefacts, contians, magentic]
    nolintlint:
      require-explanation: true
      require-specific: true
    # The arrows of docs/architecture.md.
    depguard:
      rules:
        public:
          files: ["**/events/**", "!$test"]
          deny:
            - { pkg: github.com/keepword/keepword/internal, desc: outside programs import events }
            - { pkg: github.com/dgraph-io/badger, desc: outside programs import events }
            - { pkg: github.com/nats-io/nats-server, desc: outside programs import events }
        rules:
          files:
            - "**/internal/commitment/*.go"
            - "**/internal/identity/*.go"
            - "**/internal/inbox/*.go"
            - "**/internal/judge/*.go"
            - "**/internal/ledger/*.go"
            - "**/internal/listing/*.go"
            - "**/internal/proof/*.go"
            - "**/internal/refusal/*.go"
            - "**/internal/state/*.go"
            - "**/internal/trust/*.go"
            - "!$test"
          deny:
            - { pkg: os, desc: rules are pure }
            - { pkg: net, desc: rules are pure }
            - { pkg: github.com/nats-io, desc: rules are pure }
            - { pkg: github.com/dgraph-io, desc: rules are pure }
            - { pkg: github.com/keepword/keepword/internal/bus, desc: rules are pure }
            - { pkg: github.com/keepword/keepword/internal/stage, desc: rules are pure }
            - { pkg: github.com/keepword/keepword/internal/store, desc: rules are pure }
        plumbing:
          files:
            - "**/internal/bus/*.go"
            - "**/internal/cathedral/*.go"
            - "**/internal/stage/*.go"
            - "**/internal/store/*.go"
            - "!$test"
          deny:
            - { pkg: github.com/keepword/keepword/internal/commitment, desc: plumbing knows no rule }
            - { pkg: github.com/keepword/keepword/internal/identity, desc: plumbing knows no rule }
            - { pkg: github.com/keepword/keepword/internal/judge, desc: plumbing knows no rule }
            - { pkg: github.com/keepword/keepword/internal/ledger, desc: plumbing knows no rule }
            - { pkg: github.com/keepword/keepword/internal/refusal, desc: plumbing knows no rule }
            - { pkg: github.com/keepword/keepword/internal/trust, desc: plumbing knows no rule }
        services:
          files:
            - "**/internal/attestor/*.go"
            - "**/internal/ingest/*.go"
            - "**/internal/persister/*.go"
            - "**/internal/verifier/*.go"
            - "!$test"
          deny:
            - { pkg: github.com/keepword/keepword/internal/attestor, desc: services meet only on NATS }
            - { pkg: github.com/keepword/keepword/internal/ingest, desc: services meet only on NATS }
            - { pkg: github.com/keepword/keepword/internal/persister, desc: services meet only on NATS }
            - { pkg: github.com/keepword/keepword/internal/verifier, desc: services meet only on NATS }
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
