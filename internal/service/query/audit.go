package query

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
)

// Notary is the part of the verifier that keeps the trees.
const Notary = "notary"

// A Growth asks for the proof that a stream's tree at one size extends itself at another.
type Growth struct {
	Stream string `json:"stream"`
	From   int64  `json:"from"`
	To     int64  `json:"to"`
}

// A ProveRequest asks for a receipt: of a commitment, or if Agent is set of a
// ledger entry.
type ProveRequest struct {
	events.Ref
	Commitment uint64 `json:"commitment,omitzero"` // 0 for the newest under the id.

	Agent string `json:"agent,omitzero"`
	Entry uint64 `json:"entry,omitzero"` // From 1, or 0 for the newest.
	// Closed leaves the entry's text out. Without it, a withheld entry needs Private.
	Closed  bool `json:"closed,omitzero"`
	Private bool `json:"private,omitzero"` // The operator asks.
}

// A CoverRequest asks for [proof.Hasher.Cover] of a stream's tree.
type CoverRequest struct {
	Stream string   `json:"stream"`
	First  uint64   `json:"first"`
	Ends   []uint64 `json:"ends"`
}

// Swept is the query for the sequence of MESSAGES up to which a service has dropped what is forgotten.
func Swept(service string) bus.Query[views.None, uint64] {
	return bus.Query[views.None, uint64]{Service: service, Name: "swept"}
}

// What the notary answers. Sign returns a checkpoint of everything stored
// before the question, and is refused with 409 if none may be signed.
var (
	Sign          = bus.Query[views.None, events.Checkpoint]{Service: Notary, Name: "sign"}
	Consistency   = bus.Query[Growth, proof.Path]{Service: Notary, Name: "consistency"}
	Prove         = bus.Query[ProveRequest, proof.Receipt]{Service: Notary, Name: "prove"}
	Cover         = bus.Query[CoverRequest, []proof.Subtree]{Service: Notary, Name: "cover"}
	SignStatement = bus.Query[jsontext.Value, proof.Statement]{Service: Notary, Name: "statement"}
	// NotSigning is answered at once, with what in the record keeps the notary from signing, if anything.
	NotSigning = bus.Query[views.None, string]{Service: Notary, Name: "not-signing"}
)
