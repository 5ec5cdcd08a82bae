package query

import (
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

// What the notary answers. Sign returns a checkpoint of everything stored
// before the question, and is refused with 409 if none may be signed.
var (
	Sign        = bus.Query[views.None, events.Checkpoint]{Service: Notary, Name: "sign"}
	Consistency = bus.Query[Growth, proof.Path]{Service: Notary, Name: "consistency"}
	Prove       = bus.Query[ProveRequest, proof.Receipt]{Service: Notary, Name: "prove"}
	// NotSigning is answered at once, with what in the record keeps the notary from signing, if anything.
	NotSigning = bus.Query[views.None, string]{Service: Notary, Name: "not-signing"}
)
