package events

import "time"

// A Tick moves a silent partition's clock. It carries no time: the clock is
// when JetStream stored it.
type Tick struct{}

// An Outage says that keepword was down. It is the first record after that,
// and from rules 2 on an expiry that was due in its span has no attestation.
type Outage struct {
	Since time.Time `json:"since"` // When it is last known to have been up.
	Until time.Time `json:"until"` // When it was up again.
}

// Settings are the numbers that the rules use. A change is a record in the log,
// and applies to what is stored after it.
type Settings struct {
	Confidence     Confidence             `json:"confidence"`
	HalfLife       HalfLife               `json:"half_life"`
	Stall          Duration               `json:"stall"`            // Silence before a commitment with no due time has stalled.
	Grace          Duration               `json:"grace"`            // The least time that gives an agent a chance to act.
	Loop           int                    `json:"loop,omitzero"`    // How many like hand-offs or delegations are a loop; 0 for DefaultLoop.
	DefaultTimeout Duration               `json:"default_timeout"`  // For requests with no timeout or deadline; 0 for none.
	Checks         map[string]RemoteCheck `json:"checks,omitempty"` // By name.
}

// DefaultLoop is part of rules 2, since settings recorded before them have no Loop.
const DefaultLoop = 5

// Confidence is the weight of each kind of attestation, from 0 to 1.
type Confidence struct {
	Done               float64 `json:"done"`
	FalseDone          float64 `json:"false_done"`
	Response           float64 `json:"response"`
	Failure            float64 `json:"failure"`
	Decline            float64 `json:"decline"`
	Expired            float64 `json:"expired"`
	Endorse            float64 `json:"endorse"`
	Challenge          float64 `json:"challenge"`
	RequesterChallenge float64 `json:"requester_challenge"`
}

// HalfLife is how fast attestations for and against an agent fade.
type HalfLife struct {
	For     Duration `json:"for"`
	Against Duration `json:"against"`
}

// Of returns the half-life of an attestation with the verdict v.
func (h HalfLife) Of(v Verdict) Duration {
	if v.Favourable() {
		return h.For
	}
	return h.Against
}

// DefaultSettings returns the protocol's defaults.
func DefaultSettings() Settings {
	return Settings{
		Confidence: Confidence{
			Done: 0.7, FalseDone: 0.8, Response: 0.3, Failure: 0.6, Decline: 0.4, Expired: 0.7,
			Endorse: 0.4, Challenge: 0.5, RequesterChallenge: 0.8,
		},
		HalfLife: HalfLife{For: Duration(90 * day), Against: Duration(180 * day)},
		Stall:    Duration(10 * time.Minute),
		Grace:    Duration(10 * time.Second),
	}
}

// A StoredArtefact gives a name, for good, to a body in the artefact store.
type StoredArtefact struct {
	Name   string    `json:"name"`
	SHA256 string    `json:"sha256"`
	Size   uint64    `json:"size"`
	Time   time.Time `json:"time,omitzero"`
}

// An Amendment is the operator's correction. It adds to the record and
// rewrites nothing.
type Amendment struct {
	Channel     string   `json:"channel"`
	By          string   `json:"by"`
	Reason      string   `json:"reason"`
	Void        []uint64 `json:"void,omitempty"`        // Attestations.
	Acknowledge []string `json:"acknowledge,omitempty"` // Findings.
	Cancel      []uint64 `json:"cancel,omitempty"`      // Commitments.
	// Spared is the Through of the last [Forgetting], if Void has attestations from before it that it spared.
	Spared uint64 `json:"spared,omitzero"`
	// Reassign is a live commitment under CorrelationID. It is handed to the target To, as its requester could.
	Reassign      uint64 `json:"reassign,omitzero"`
	CorrelationID string `json:"correlation_id,omitzero"`
	To            string `json:"to,omitzero"`
	// Suspend and Resume name an agent that is offered no task, or is again. They need no channel.
	Suspend string `json:"suspend,omitzero"`
	Resume  string `json:"resume,omitzero"`
}

// A Balance is trust brought back from the mirror. It counts as attestations of
// that weight and date, and takes the place of an earlier balance.
type Balance struct {
	Agent      string    `json:"agent"`
	Capability string    `json:"capability,omitzero"` // Empty for the overall score.
	For        float64   `json:"for"`
	Against    float64   `json:"against"`
	AsOf       time.Time `json:"as_of"`
	HalfLife   HalfLife  `json:"half_life,omitzero"` // As set when it was restored.
}

func (Tick) factName() string           { return "tick" }
func (Outage) factName() string         { return "outage" }
func (Settings) factName() string       { return "settings" }
func (StoredArtefact) factName() string { return "artefact" }
func (Amendment) factName() string      { return "amendment" }
func (Balance) factName() string        { return "balance" }
