package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/listing"
)

// The operator's actions.
const (
	Void        = "void"        // Attestations.
	Acknowledge = "acknowledge" // Findings.
	Cancel      = "cancel"      // Commitments.
)

const (
	// maxAmended bounds one request, and perAmendment the outputs of one record.
	maxAmended   = 50000
	perAmendment = 50
	maxReason    = 1000 // bytes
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

	seq uint64 // The id of an attestation or commitment.
}

// amend resolves the selection now and records the ids, so the record says
// exactly what was amended and replay need not search for it.
func (s *server) amend(w http.ResponseWriter, r *http.Request) error {
	var request AmendRequest
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	if err := request.check(); err != nil {
		return err
	}
	targets, err := s.selectTargets(r.Context(), request)
	if err == nil && !request.DryRun {
		err = s.record(r.Context(), request, targets)
	}
	return writeJSON(w, http.StatusOK, Amended{request.Action, request.DryRun, targets}, err)
}

func (a AmendRequest) filter() listing.Filter {
	return listing.Filter{Agent: a.Agent, Channel: a.Channel, CorrelationID: a.CorrelationID, Kind: a.Kind, Since: a.Since, Until: a.Until}
}

func (a AmendRequest) check() error {
	if err := checkAct(a.By, a.Reason); err != nil || len(a.IDs) > 0 || a.filter() != (listing.Filter{}) {
		return err
	}
	return badField("ids", "give ids, or select by agent, channel, kind or time")
}

// checkAct checks who and why, for an act of the operator's.
func checkAct(by, reason string) error {
	if strings.TrimSpace(reason) == "" || len(reason) > maxReason {
		return badField("reason", "is required, and is at most %d bytes", maxReason)
	}
	if err := events.CheckName(by); by != "" && err != nil {
		return badField("by", "%v", err)
	}
	return nil
}

// record stores the amendments, each in the partition of its channel.
func (s *server) record(ctx context.Context, request AmendRequest, targets []Target) error {
	byChannel := map[string][]Target{}
	for _, t := range targets {
		byChannel[t.Channel] = append(byChannel[t.Channel], t)
	}
	var msgs []*nats.Msg
	for _, channel := range slices.Sorted(maps.Keys(byChannel)) {
		for some := range slices.Chunk(byChannel[channel], perAmendment) {
			msg, err := bus.Control(s.Bus.LogSubject(bus.PartitionOf(channel), bus.KindControl), request.amendment(some))
			if err != nil {
				return err
			}
			msgs = append(msgs, msg)
		}
	}
	return s.Bus.PublishAll(ctx, msgs)
}

func (a AmendRequest) amendment(targets []Target) events.Amendment {
	amendment := events.Amendment{Channel: targets[0].Channel, By: cmp.Or(a.By, operatorName), Reason: a.Reason}
	for _, t := range targets {
		switch a.Action {
		case Void:
			amendment.Void = append(amendment.Void, t.seq)
		case Acknowledge:
			amendment.Acknowledge = append(amendment.Acknowledge, t.ID)
		case Cancel:
			amendment.Cancel = append(amendment.Cancel, t.seq)
		}
	}
	return amendment
}
