package events

import "time"

// A Showing says that holdouts are about to be put to an agent. It is recorded
// before the first is sent, so a check that breaks off still counts.
type Showing struct {
	Agent  string   `json:"agent"`
	Hashes []string `json:"entry_hashes"` // One for each time that a holdout is shown.
}

// An IdentityVerdict is the outcome of one check of an agent against its
// ledger. It says nothing about any one holdout.
type IdentityVerdict struct {
	Agent   string    `json:"agent"`
	Verdict string    `json:"verdict"` // continuous, drifting, discontinuous or inconclusive
	Method  string    `json:"method"`  // default or reference
	Score   float64   `json:"continuity_score"`
	Probes  int       `json:"probes"`
	AskedBy string    `json:"asked_by,omitzero"` // The agent that asked for the check; empty for the operator.
	Time    time.Time `json:"time"`

	// Log10Odds is 2 if the enrolled agent explains the answers 100 times better
	// than its best rival. The reference method gives neither it nor its Strength.
	Log10Odds *float64 `json:"log10_odds,omitzero"`
	Strength  string   `json:"strength,omitzero"`
}

func (Showing) factName() string         { return "identity.showing" }
func (IdentityVerdict) factName() string { return "identity.verdict" }

// ProbeSubject returns where an agent answers dilemmas, under a prefix such as
// [DefaultPrefix]. No stream keeps it, and only that agent may subscribe.
func ProbeSubject(prefix, agent string) string { return prefix + ".probe." + EscapeName(agent) }

// VerifySubject returns where an agent asks for another to be verified.
func VerifySubject(prefix, asker string) string { return prefix + ".verify." + EscapeName(asker) }
