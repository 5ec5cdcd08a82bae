// Package query lists what the services answer over NATS, and puts their
// answers together.
//
// Before it answers, a service catches up with its own input. A [Client] asks
// them in the order of the pipeline, so an answer reflects every message that
// was stored before the question.
package query

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/rules/trust"
)

// The services.
const (
	Ingest    = "ingest"
	Attestor  = "attestor"
	Verifier  = "verifier"
	Persister = "persister"
)

// None is the request of a query that needs none.
type None struct{}

// A Paged is a query for one page of a list.
type Paged[V any] = bus.Query[listing.Filter, listing.Page[V]]

// What ingest answers.
var (
	Commitments      = Paged[events.Commitment]{Service: Ingest, Name: "commitments"}
	Artefacts        = Paged[events.StoredArtefact]{Service: Ingest, Name: "artefacts"}
	History          = bus.Query[commitment.Past, listing.Page[attest.Commitment]]{Service: Ingest, Name: "history"}
	Spoke            = bus.Query[commitment.Past, bool]{Service: Ingest, Name: "spoke"}
	Trace            = bus.Query[events.Ref, []commitment.Task]{Service: Ingest, Name: "trace"}
	Acknowledgements = bus.Query[[]string, map[string]string]{Service: Ingest, Name: "acknowledgements"}
)

// A TrustRequest asks for scores as of a time.
type TrustRequest struct {
	listing.Filter
	At time.Time `json:"at"`
}

// What the attestor answers.
var (
	Attestations = Paged[events.Attestation]{Service: Attestor, Name: "attestations"}
	Scores       = bus.Query[TrustRequest, listing.Page[trust.Score]]{Service: Attestor, Name: "scores"}
	Explain      = bus.Query[TrustRequest, trust.Explanation]{Service: Attestor, Name: "explain"}
)

// What the verifier answers.
var (
	Heads   = Paged[ledger.Head]{Service: Verifier, Name: "heads"}
	Records = bus.Query[ledger.Span, []refusal.Record]{Service: Verifier, Name: "records"}
)

// Totals is the query for a service's own counts.
func Totals(service string) bus.Query[None, listing.Totals] {
	return bus.Query[None, listing.Totals]{Service: service, Name: "totals"}
}

// Findings is the query for a service's own findings.
func Findings(service string) Paged[events.Finding] {
	return Paged[events.Finding]{Service: service, Name: "findings"}
}

// Rejections is the query for a service's own rejections.
func Rejections(service string) Paged[events.Rejection] {
	return Paged[events.Rejection]{Service: service, Name: "rejections"}
}
