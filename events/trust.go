package events

// A TrustRequest asks how far an agent can be believed, overall or in one capability.
type TrustRequest struct {
	Agent      string `json:"agent,omitzero"` // The default is the asker.
	Capability string `json:"capability,omitzero"`
}

// Trust is an agent's scores, from 0 to 1. With no evidence both are 0.5.
type Trust struct {
	Agent        string  `json:"agent"`
	Capability   string  `json:"capability,omitzero"` // Empty for the overall scores.
	Score        float64 `json:"score"`
	Recent       float64 `json:"recent"` // Of the newest 20 attestations.
	Attestations int     `json:"attestations"`
	// Unheard says that nobody has spoken in a channel under this name, and
	// Likely names one who has and is spelt much like it.
	Unheard bool   `json:"unheard,omitzero"`
	Likely  string `json:"likely,omitzero"`
	// Person says that it is not scored, so its numbers mean nothing.
	Person bool `json:"person,omitzero"`
}

// An AvailableRequest asks who serves a role or a capability. With neither, it
// asks who takes requests that have no target.
type AvailableRequest struct {
	Role       string `json:"role,omitzero"`
	Capability string `json:"capability,omitzero"`
}

// Availability lists the agents that have a worker waiting on a pool, or at work on
// one of its tasks, and are not suspended.
type Availability struct {
	// Agents has the best first, by the lower of score and recent. For a capability,
	// those are the agent's in that capability if it has any attestation there.
	Agents []Trust `json:"agents"`
	Rules  Rules   `json:"rules"` // The version in force.
}
