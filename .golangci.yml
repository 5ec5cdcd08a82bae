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
    modernize:
      disable: [stringsbuilder] # Joining a few strings in a test needs no builder.
    nolintlint:
      require-explanation: true
      require-specific: true
    # The layers of docs/architecture.md. Each list is of prefixes, so it covers new packages too.
    depguard:
      rules:
        # Outside programs import these, and must get neither Badger nor the NATS server.
        events:
          list-mode: strict
          files: ["**/events/**", "!$test"]
          allow:
            - $gostd
            - github.com/keepword/keepword/events
            - github.com/go-json-experiment/json
            - github.com/keepword/keepword/internal/bus/group
            - github.com/synadia-io/orbit.go/jetstreamext
            - github.com/cloudevents/sdk-go
            - github.com/nats-io/nats.go
        cli:
          list-mode: strict
          files: ["**/internal/cli/**", "!$test"]
          allow:
            - $gostd
            - github.com/keepword/keepword/events
            - github.com/keepword/keepword/internal
            - github.com/go-json-experiment/json
            - github.com/nats-io/nats.go
            - github.com/rs/zerolog
            - github.com/gofrs/flock
            - github.com/schollz/progressbar
            - github.com/dustin/go-humanize
            - github.com/spf13
        front:
          list-mode: strict
          files: ["**/internal/front/**", "!$test"]
          allow:
            - $gostd
            - github.com/keepword/keepword/events
            - github.com/keepword/keepword/internal/front
            - github.com/keepword/keepword/internal/service/backup
            - github.com/keepword/keepword/internal/service/daemon
            - github.com/keepword/keepword/internal/service/query
            - github.com/keepword/keepword/internal/service/redact
            - github.com/keepword/keepword/internal/service/retention
            - github.com/keepword/keepword/internal/service/settings
            - github.com/keepword/keepword/internal/audit
            - github.com/keepword/keepword/internal/adapter
            - github.com/keepword/keepword/internal/rules
            - github.com/keepword/keepword/internal/bus/access
            - github.com/keepword/keepword/internal/bus/artefact
            - github.com/keepword/keepword/internal/bus/group
            - github.com/keepword/keepword/internal/bus/metrics
            - github.com/keepword/keepword/internal/bus/stage
            - github.com/keepword/keepword/internal/bus$
            - github.com/keepword/keepword/internal/text
            - github.com/go-json-experiment/json
            - github.com/nats-io/nats.go
            - github.com/rs/zerolog
            - github.com/cenkalti/backoff
            - github.com/gofrs/flock
            - github.com/modelcontextprotocol/go-sdk
            - github.com/a2aproject/a2a-go
            - github.com/santhosh-tekuri/jsonschema
            - github.com/spf13/pflag
            - golang.org/x/sync
        # Services meet only on NATS, so none is listed. Nor is bus/embedded, which would link the NATS server.
        service:
          list-mode: strict
          files: ["**/internal/service/**", "!$test"]
          allow:
            - $gostd
            - github.com/keepword/keepword/events
            - github.com/keepword/keepword/internal/service/daemon
            - github.com/keepword/keepword/internal/service/query
            - github.com/keepword/keepword/internal/service/settings
            - github.com/keepword/keepword/internal/service/ingest/calls
            - github.com/keepword/keepword/internal/service/ingest/indexer
            - github.com/keepword/keepword/internal/service/verifier/notary
            - github.com/keepword/keepword/internal/audit
            - github.com/keepword/keepword/internal/mirror
            - github.com/keepword/keepword/internal/adapter
            - github.com/keepword/keepword/internal/rules
            - github.com/keepword/keepword/internal/bus/access
            - github.com/keepword/keepword/internal/bus/artefact
            - github.com/keepword/keepword/internal/bus/metrics
            - github.com/keepword/keepword/internal/bus/stage
            - github.com/keepword/keepword/internal/bus/vault
            - github.com/keepword/keepword/internal/bus$
            - github.com/keepword/keepword/internal/state
            - github.com/keepword/keepword/internal/text
            - github.com/go-json-experiment/json
            - github.com/nats-io/nats.go
            - github.com/rs/zerolog
            - github.com/cenkalti/backoff
            - github.com/pelletier/go-toml
            - github.com/tidwall/btree
            - github.com/spf13
            - golang.org/x
        audit:
          list-mode: strict
          files: ["**/internal/audit/**", "!$test"]
          allow:
            - $gostd
            - github.com/keepword/keepword/events
            - github.com/keepword/keepword/internal/audit
            - github.com/keepword/keepword/internal/adapter
            - github.com/keepword/keepword/internal/rules
            - github.com/keepword/keepword/internal/bus$
            - github.com/keepword/keepword/internal/state
            - github.com/keepword/keepword/internal/text
            - github.com/go-json-experiment/json
            - github.com/nats-io/nats.go
            - github.com/rs/zerolog
            - github.com/klauspost/compress/zstd
            - golang.org/x/mod
            - golang.org/x/text
        mirror:
          list-mode: strict
          files: ["**/internal/mirror/**", "!$test"]
          allow:
            - $gostd
            - github.com/keepword/keepword/events
            - github.com/keepword/keepword/internal/mirror
            - github.com/keepword/keepword/internal/rules
            - github.com/go-json-experiment/json
            - github.com/rs/zerolog
            - github.com/cenkalti/backoff
            - golang.org/x/time
        adapter:
          list-mode: strict
          files: ["**/internal/adapter/**", "!$test"]
          allow:
            - $gostd
            - github.com/keepword/keepword/events
            - github.com/keepword/keepword/internal/adapter
            - github.com/keepword/keepword/internal/rules
            - github.com/keepword/keepword/internal/text
            - github.com/go-json-experiment/json
            - github.com/nats-io/nats.go
            - google.golang.org/protobuf/encoding/protowire
            - github.com/cenkalti/backoff
        # Rules are pure, so even the standard library is listed.
        rules:
          list-mode: strict
          files: ["**/internal/rules/**", "!$test"]
          allow:
            - bytes
            - cmp
            - context
            - crypto/ed25519
            - crypto/hmac
            - crypto/sha256
            - embed
            - encoding
            - errors
            - fmt
            - hash
            - io$
            - io/fs
            - iter
            - maps
            - math$
            - math/bits
            - math/rand/v2 # For a generator that is passed in.
            - regexp
            - slices
            - sort
            - strconv
            - strings
            - time
            - unicode
            - github.com/keepword/keepword/events$
            - github.com/keepword/keepword/events/attest
            - github.com/keepword/keepword/internal/rules
            - github.com/keepword/keepword/internal/state$
            - github.com/keepword/keepword/internal/text/textfile
            - github.com/go-json-experiment/json
            - golang.org/x/crypto
            - golang.org/x/mod
            - golang.org/x/text
            - github.com/tidwall/btree
            - github.com/agnivade/levenshtein
            - gonum.org/v1/gonum
        bus:
          list-mode: strict
          files: ["**/internal/bus/**", "!$test"]
          allow:
            - $gostd
            - github.com/keepword/keepword/events
            - github.com/keepword/keepword/internal/bus
            - github.com/keepword/keepword/internal/state
            - github.com/go-json-experiment/json
            - github.com/nats-io
            - github.com/rs/zerolog
            - github.com/cenkalti/backoff
            - github.com/prometheus/client_golang
            - github.com/synadia-io/orbit.go
            - github.com/klauspost/compress/zstd
            - github.com/minio/minio-go
            - golang.org/x/sync
        state:
          list-mode: strict
          files: ["**/internal/state/**", "!$test"]
          allow:
            - $gostd
            - github.com/keepword/keepword/internal/state
            - github.com/rs/zerolog
            - github.com/dgraph-io/badger
            - github.com/go-json-experiment/json
            - github.com/tidwall/btree
            - golang.org/x/sys
        text:
          list-mode: strict
          files: ["**/internal/text/**", "!$test"]
          allow:
            - $gostd
            - github.com/go-json-experiment/json
            - github.com/rivo/uniseg
            - github.com/klauspost/compress/zstd
            - github.com/BobuSumisu/aho-corasick
            - github.com/pelletier/go-toml
            - github.com/zricethezav/gitleaks/v8/config
            - golang.org/x/term
            - golang.org/x/text
        # That is testenv, and any new folder until it has a list of its own.
        unlisted:
          list-mode: strict
          files: ["**/internal/**", "!**/internal/cli/**", "!**/internal/front/**", "!**/internal/service/**", "!**/internal/audit/**", "!**/internal/mirror/**", "!**/internal/adapter/**", "!**/internal/rules/**", "!**/internal/bus/**", "!**/internal/state/**", "!**/internal/text/**", "!$test"]
          allow:
            - $gostd
            - pgregory.net/rapid
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
