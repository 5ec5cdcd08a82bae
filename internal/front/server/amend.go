package server

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
)

const (
	// maxAmended bounds one request, and perAmendment the outputs of one record.
	maxAmended   = 50000
	perAmendment = 50
	maxReason    = 1000 // bytes
)

// amend resolves the selection now and records the ids, so the record says
// exactly what was amended and replay need not search for it.
func (s *server) amend(r *http.Request, request api.AmendRequest) (answer api.Amended, _ error) {
	if err := checkAmendment(request); err != nil {
		return answer, err
	}
	targets, err := s.selectTargets(r.Context(), request)
	if err == nil && !request.DryRun {
		err = s.record(r.Context(), request, targets)
	}
	return api.Amended{Action: request.Action, DryRun: request.DryRun, Rows: targets}, err
}

func checkAmendment(a api.AmendRequest) error {
	if err := checkAct(a.By, a.Reason); err != nil || len(a.IDs) > 0 || a.Filter() != (listing.Filter{}) {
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
func (s *server) record(ctx context.Context, request api.AmendRequest, targets []api.Target) error {
	byChannel := map[string][]api.Target{}
	for _, t := range targets {
		byChannel[t.Channel] = append(byChannel[t.Channel], t)
	}
	var msgs []*nats.Msg
	for _, channel := range slices.Sorted(maps.Keys(byChannel)) {
		for some := range slices.Chunk(byChannel[channel], perAmendment) {
			msg, err := bus.Control(s.Bus.LogSubject(bus.PartitionOf(channel), bus.KindControl), amendmentOf(request, some))
			if err != nil {
				return err
			}
			msgs = append(msgs, msg)
		}
	}
	return s.Bus.PublishAll(ctx, msgs)
}

func amendmentOf(a api.AmendRequest, targets []api.Target) events.Amendment {
	amendment := events.Amendment{Channel: targets[0].Channel, By: cmp.Or(a.By, operatorName), Reason: a.Reason}
	for _, t := range targets {
		id, _ := strconv.ParseUint(t.ID, 10, 64) // Only a finding's is no number.
		switch a.Action {
		case api.Void:
			amendment.Void = append(amendment.Void, id)
		case api.Acknowledge:
			amendment.Acknowledge = append(amendment.Acknowledge, t.ID)
		case api.Cancel:
			amendment.Cancel = append(amendment.Cancel, id)
		}
	}
	return amendment
}
