package events

import "encoding/json"

// A Checkpoint commits to the whole record so far.
type Checkpoint struct {
	// Notes has one C2SP checkpoint for each stream, as a signed note.
	Notes []string `json:"notes"`
	// Key is the public key that signed them. It is only a claim: check the
	// notes against a key that you got elsewhere.
	Key string `json:"key"`
	// Handovers are the notes by which earlier keys named the next, oldest first.
	Handovers []string `json:"handovers,omitempty"`
}

// A Redaction says that a record is erased, by whom and why, and keeps what
// proofs and chains need of it.
type Redaction struct {
	Cause         // The erased record.
	By     string `json:"by"`
	Reason string `json:"reason"`
	// Leaf is its envelope and the blinded digest of the rest.
	Leaf json.RawMessage `json:"leaf"`
	// Link is its place in a chain, if it was a ledger entry.
	Link *Link `json:"link,omitzero"`
}

// A Link is a ledger entry without its text.
type Link struct {
	Agent    string `json:"agent"`
	Index    uint64 `json:"index"` // From 0.
	PrevHash string `json:"prev_hash"`
	Hash     string `json:"entry_hash"`
	Holdout  bool   `json:"holdout,omitzero"`
	Derived  bool   `json:"derived,omitzero"`
}

func (Checkpoint) factName() string { return "checkpoint" }
func (Redaction) factName() string  { return "redaction" }
