package api

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
)

// The operator's actions.
const (
	Void        = "void"        // Attestations.
	Acknowledge = "acknowledge" // Findings.
	Cancel      = "cancel"      // Commitments.
)

// An AmendRequest selects what to amend, by ids, by a filter, or by both.
type AmendRequest struct {
	Action string `json:"action"`
	Reason string `json:"reason"`
	By     string `json:"by,omitzero"` // The person, if it is to be on the record.
	DryRun bool   `json:"dry_run,omitzero"`

	IDs           []string  `json:"ids,omitempty"`
	Agent         string    `json:"agent,omitzero"`
	Channel       string    `json:"channel,omitzero"`
	CorrelationID string    `json:"correlation_id,omitzero"`
	Kind          string    `json:"kind,omitzero"`
	Since         time.Time `json:"since,omitzero"`
	Until         time.Time `json:"until,omitzero"`
}

// Amended lists what an amendment applied to, or in a dry run would.
type Amended struct {
	Action string   `json:"action"`
	DryRun bool     `json:"dry_run,omitzero"`
	Rows   []Target `json:"rows"`
}

// A Target is an attestation, a finding or a commitment.
type Target struct {
	ID string `json:"id"`
	events.Ref
	Agent string    `json:"agent"`
	Kind  string    `json:"kind"`
	Time  time.Time `json:"time"`
}

// Filter returns the part of the selection that is not ids.
func (a AmendRequest) Filter() listing.Filter {
	return listing.Filter{Agent: a.Agent, Channel: a.Channel, CorrelationID: a.CorrelationID, Kind: a.Kind, Since: a.Since, Until: a.Until}
}
