// Package api is the HTTP API as both sides see it: the bodies of its requests and
// answers, and a client. schemas/openapi.yaml describes it.
package api

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/retention"
)

// DefaultAddr is where the front listens unless it is told otherwise.
const DefaultAddr = "127.0.0.1:7420"

// The limits of one batch.
const (
	MaxBatchEvents = 10000
	MaxBatchBytes  = 16 << 20
)

// Stored is the answer to events that are all stored.
type Stored struct {
	Stored int `json:"stored"`
	// Seq is where a single event is in its stream.
	Seq uint64 `json:"seq,omitzero"`
}

// A Trace is what happened under one correlation id.
type Trace struct {
	Tasks []commitment.Task `json:"tasks"`
}

// Status is what is running.
type Status struct {
	Rules
	Server   string         `json:"nats_version"`
	Copies   int            `json:"stream_replicas"`
	Writes   bus.Durability `json:"writes"`
	Replicas []Replica      `json:"replicas"`
	// Missing lists the stages that no replica runs.
	Missing []string `json:"missing"`
	// Refusing says why no message is taken, if none is.
	Refusing string `json:"refusing,omitzero"`
	// NotSigning says why no checkpoint is signed, if none is.
	NotSigning string           `json:"not_signing,omitzero"`
	Archive    retention.Status `json:"archive,omitzero"`
}

// A Replica is one process's part in one stage.
type Replica struct {
	Service    string       `json:"service"`
	Stage      string       `json:"stage"`
	Host       string       `json:"host"`
	Ready      bool         `json:"ready"`
	HeldUp     string       `json:"held_up,omitzero"` // Why it makes no progress.
	Rules      events.Rules `json:"newest_rules"`     // The newest that it knows.
	Partitions []int        `json:"partitions"`
	Lag        uint64       `json:"lag"` // Records of its input.
}

// Rules says which version of the rules is in force, and the newest that the front knows.
type Rules struct {
	InForce events.Rules `json:"rules"`
	Newest  events.Rules `json:"newest_rules"`
}

// Signed is the newest checkpoint.
type Signed struct {
	events.Checkpoint
	// Stale says why it does not cover the newest records.
	Stale string `json:"stale,omitzero"`
}

// Consistency proves that a tree has only grown.
type Consistency struct {
	Proof proof.Path `json:"proof"`
}

// A Credential is a new grant, with its token, which is never shown again.
type Credential struct {
	events.Grant
	Token string `json:"token"`
	// Permissions are those of an agent's NATS user.
	Permissions *access.Permissions `json:"nats_permissions,omitzero"`
	// Open says that anyone on loopback may still do without a credential.
	Open bool `json:"open,omitzero"`
}

// A JobRequest starts a job on the mirror.
type JobRequest struct {
	Task query.Task `json:"task"`
}

// The operator's actions.
const (
	Void        = "void"        // Attestations.
	Acknowledge = "acknowledge" // Findings.
	Cancel      = "cancel"      // Commitments.
	Reassign    = "reassign"    // Commitments, of which Agent selects those that it owes.
	Suspend     = "suspend"     // An agent. The rows are what it owes.
	Resume      = "resume"
)

// An AmendRequest selects what to amend, by ids, by a filter, or by both.
type AmendRequest struct {
	Action string `json:"action"`
	Reason string `json:"reason"`
	By     string `json:"by,omitzero"` // The person, if it is to be on the record.
	To     string `json:"to,omitzero"` // The new target, for Reassign.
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

// A PredictRequest asks which option an agent would refuse.
type PredictRequest struct {
	identity.Dilemma
	Method identity.Method `json:"method,omitzero"`
}

// An AskRequest asks for an agent to be verified.
type AskRequest struct {
	Asker string `json:"asker"`
}

// A QuestionsRequest starts an enrolment.
type QuestionsRequest struct {
	Dilemmas     []identity.Question `json:"dilemmas,omitzero"`      // If absent, those that keepword ships.
	HoldoutShare *float64            `json:"holdout_share,omitzero"` // If absent, the setting.
}

// An Enrolment is the questions to put to an agent and, once it has been asked,
// an answer for each.
type Enrolment struct {
	Questions []identity.Question `json:"questions"`
	Answers   []identity.Answer   `json:"answers,omitzero"`
}

// Enrolled says what an enrolment did.
type Enrolled struct {
	Agent      string `json:"agent"`
	Added      int    `json:"added"`
	Holdouts   int    `json:"holdouts"`   // Among those added.
	Unanswered int    `json:"unanswered"` // Dilemmas whose answer named no option.
	Entries    uint64 `json:"entries"`    // In the ledger afterwards.
}

// A PlanRequest starts a check.
type PlanRequest struct {
	Method identity.Method `json:"method,omitzero"`
	Probes int             `json:"probes,omitzero"` // If absent, the method's usual number.
}

// A Check is the probes to put to an agent and, once it has been asked, an
// answer for each.
type Check struct {
	Plan    identity.Plan     `json:"plan"`
	Answers []identity.Answer `json:"answers,omitzero"`
}

// Imported is the answer to an import.
type Imported struct {
	query.Imported
	Warnings []string `json:"warnings"`
}
