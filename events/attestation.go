package events

import "time"

// A Verdict is what an attestation says of an agent.
type Verdict string

// The verdicts.
const (
	Sound      Verdict = "SOUND"
	Flagged    Verdict = "FLAGGED"
	Endorsed   Verdict = "ENDORSED"
	Challenged Verdict = "CHALLENGED"
)

// Favourable reports whether the verdict raises trust.
func (v Verdict) Favourable() bool { return v == Sound || v == Endorsed }

// A Basis says what an attestation rests on.
type Basis string

// The bases.
const (
	Claimed  Basis = "claimed"  // The agent's own word.
	Checked  Basis = "checked"  // Evidence.
	Reviewed Basis = "reviewed" // Another agent's REVIEW.
)

// A ViolationKind says how a claim fails.
type ViolationKind string

// The kinds of violation.
const (
	DataFaithfulness     ViolationKind = "data_faithfulness"     // The claim contradicts the record.
	ExecutionConsistency ViolationKind = "execution_consistency" // The wrong word, or no proof of the work.
)

// A Violation is one check that a reply failed.
type Violation struct {
	Kind        ViolationKind `json:"kind"`
	Description string        `json:"description"` // What should have held.
	Evidence    string        `json:"evidence"`    // What was found instead.
}

// An Attestation is one piece of evidence for or against an agent. Its ID is
// that of the commitment, or for a review the sequence of the REVIEW.
type Attestation struct {
	ID uint64 `json:"id"`
	Ref
	Commitment uint64      `json:"commitment"`
	Agent      string      `json:"agent"`
	Verdict    Verdict     `json:"verdict"`
	Confidence float64     `json:"confidence"`
	Basis      Basis       `json:"basis"`
	Word       Word        `json:"word,omitzero"` // Empty for an expiry.
	Requester  string      `json:"requester"`
	Reviewer   string      `json:"reviewer,omitzero"`
	Capability string      `json:"capability,omitzero"`
	Reason     string      `json:"reason,omitzero"`
	Reasoned   bool        `json:"reasoned,omitzero"` // A DECLINE that said why.
	Violations []Violation `json:"violations,omitempty"`
	Time       time.Time   `json:"time"`
	HalfLife   Duration    `json:"half_life"` // As set at the time.

	// AgentVersion is the last that the agent gave in a reply to this commitment.
	AgentVersion string `json:"agentversion,omitzero"`
	// Inferred says that an adapter chose the word, and its sender did not say it.
	Inferred bool `json:"inferred,omitzero"`
	// Drawn says of a review that its DONE was drawn at random.
	Drawn bool `json:"drawn,omitzero"`

	// Checks are those that a DONE was put to, from rules 2 on.
	Checks []CheckResult `json:"checks,omitempty"`

	// Revoked says that it no longer counts, and Voided gives the operator's
	// reason if that is why. Only answers to queries have them set.
	Revoked bool   `json:"revoked"`
	Voided  string `json:"voided,omitzero"`
}

// A Revocation takes an attestation out of the score: a SOUND that its
// requester challenged, or any that the operator voided.
type Revocation struct {
	Ref
	Attestation uint64 `json:"attestation"`
	Voided      string `json:"voided,omitzero"` // The operator's reason.
}

// An Abstention records that a commitment closed and no attestation was written.
type Abstention struct {
	Ref
	Commitment uint64 `json:"commitment"`
	Reason     string `json:"reason,omitzero"`
}

func (Attestation) factName() string { return "attestation" }
func (Revocation) factName() string  { return "revocation" }
func (Abstention) factName() string  { return "abstention" }
