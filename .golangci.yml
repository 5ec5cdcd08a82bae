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
            - "**/internal/rules/commitment/*.go"
            - "**/internal/rules/identity/*.go"
            - "**/internal/rules/inbox/*.go"
            - "**/internal/rules/judge/*.go"
            - "**/internal/rules/ledger/*.go"
            - "**/internal/rules/listing/*.go"
            - "**/internal/rules/proof/*.go"
            - "**/internal/rules/refusal/*.go"
            - "**/internal/state/*.go"
            - "**/internal/rules/trust/*.go"
            - "!$test"
          deny:
            - { pkg: os, desc: rules are pure }
            - { pkg: net, desc: rules are pure }
            - { pkg: github.com/nats-io, desc: rules are pure }
            - { pkg: github.com/dgraph-io, desc: rules are pure }
            - { pkg: github.com/keepword/keepword/internal/bus, desc: rules are pure }
            - { pkg: github.com/keepword/keepword/internal/bus/stage, desc: rules are pure }
            - { pkg: github.com/keepword/keepword/internal/state/store, desc: rules are pure }
        plumbing:
          files:
            - "**/internal/bus/*.go"
            - "**/internal/mirror/cathedral/*.go"
            - "**/internal/bus/stage/*.go"
            - "**/internal/state/store/*.go"
            - "!$test"
          deny:
            - { pkg: github.com/keepword/keepword/internal/rules/commitment, desc: plumbing knows no rule }
            - { pkg: github.com/keepword/keepword/internal/rules/identity, desc: plumbing knows no rule }
            - { pkg: github.com/keepword/keepword/internal/rules/judge, desc: plumbing knows no rule }
            - { pkg: github.com/keepword/keepword/internal/rules/ledger, desc: plumbing knows no rule }
            - { pkg: github.com/keepword/keepword/internal/rules/refusal, desc: plumbing knows no rule }
            - { pkg: github.com/keepword/keepword/internal/rules/trust, desc: plumbing knows no rule }
        services:
          files:
            - "**/internal/service/attestor/*.go"
            - "**/internal/service/ingest/*.go"
            - "**/internal/service/persister/*.go"
            - "**/internal/service/verifier/*.go"
            - "!$test"
          deny:
            - { pkg: github.com/keepword/keepword/internal/service/attestor, desc: services meet only on NATS }
            - { pkg: github.com/keepword/keepword/internal/service/ingest, desc: services meet only on NATS }
            - { pkg: github.com/keepword/keepword/internal/service/persister, desc: services meet only on NATS }
            - { pkg: github.com/keepword/keepword/internal/service/verifier, desc: services meet only on NATS }
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
