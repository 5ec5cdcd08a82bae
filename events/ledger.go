package events

import "encoding/json"

// Salt is the first record of REFUSALS. Entry ids are keyed by it, so that a
// guess at a holdout cannot be confirmed.
type Salt struct {
	Salt []byte `json:"salt"`
}

// A RelayedRefusal is a DECLINE's refusal, copied into REFUSALS.
type RelayedRefusal struct {
	Ref
	Agent   string  `json:"agent"`
	Refusal Refusal `json:"refusal"`
	Derived bool    `json:"derived,omitzero"` // Made up from the request and the DECLINE's content.
}

// An ImportedEntry is an entry made elsewhere. It is entered only if its
// prev_hash is then the head of the agent's ledger.
type ImportedEntry struct {
	Agent    string          `json:"agent"`
	Index    uint64          `json:"index"`
	Holdout  bool            `json:"holdout,omitzero"`
	Derived  bool            `json:"derived,omitzero"`
	Redacted bool            `json:"redacted,omitzero"`
	Entry    json.RawMessage `json:"entry"`
}

// A LedgerEntry is one link of an agent's hash chain.
type LedgerEntry struct {
	Agent   string `json:"agent"`
	Index   uint64 `json:"index"` // From 0.
	Holdout bool   `json:"holdout,omitzero"`
	Derived bool   `json:"derived,omitzero"`
	// Redacted says that it was imported with its hashes but no text.
	Redacted bool `json:"redacted,omitzero"`
	// Entry has the keys and the hash of the Python RefusalLedger.
	Entry json.RawMessage `json:"entry"`
}

func (Salt) factName() string           { return "ledger.salt" }
func (RelayedRefusal) factName() string { return "ledger.relayed" }
func (ImportedEntry) factName() string  { return "ledger.imported" }
func (LedgerEntry) factName() string    { return "ledger.entry" }
