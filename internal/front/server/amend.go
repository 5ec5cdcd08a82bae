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
	"github.com/keepword/keepword/internal/rules/terms"
)

const (
	// maxAmended bounds one request, and perAmendment the outputs of one record.
	maxAmended   = 50000
	perAmendment = 50
	maxReason    = 1000 // bytes
)

func (s *server) amend(r *http.Request, request api.AmendRequest) (api.Amended, error) {
	return s.applyAmendment(r.Context(), request)
}

// applyAmendment resolves the selection now and records the ids, so the record says
// exactly what was amended and replay need not search for it.
func (s *server) applyAmendment(ctx context.Context, request api.AmendRequest) (answer api.Amended, _ error) {
	if err := checkAmendment(request); err != nil {
		return answer, err
	}
	if err := s.checkRulesAndTarget(ctx, request); err != nil {
		return answer, err
	}
	horizon, err := s.keeper.Horizon(ctx)
	if err != nil {
		return answer, err
	}
	targets, err := s.selectTargets(ctx, request, horizon)
	if err == nil {
		err = s.checkGrantOfTarget(request.To, targets)
	}
	if err == nil && !request.DryRun {
		err = s.record(ctx, request, targets, horizon)
	}
	return api.Amended{Action: request.Action, DryRun: request.DryRun, Rows: targets}, err
}

func checkAmendment(a api.AmendRequest) error {
	if err := checkAct(a.By, a.Reason); err != nil || len(a.IDs) > 0 || a.Filter() != (listing.Filter{}) {
		return err
	}
	return badField("ids", "give ids, or select by agent, channel, kind or time")
}

// checkRulesAndTarget holds the actions that came with rules 2 to what they need.
func (s *server) checkRulesAndTarget(ctx context.Context, a api.AmendRequest) error {
	switch aboutAgent := a.Action == api.Suspend || a.Action == api.Resume; {
	case aboutAgent && (a.Agent == "" || len(a.IDs) > 0 || a.Filter() != listing.Filter{Agent: a.Agent}):
		return badField("agent", "is required, and is all that %s takes", a.Action)
	case a.Action == api.Reassign && events.CheckName(a.To) != nil:
		return badField("to", "must be an agent, role:NAME or capability:NAME")
	case a.Action != api.Reassign && a.To != "":
		return badField("to", "is only for reassign")
	case !aboutAgent && a.Action != api.Reassign:
		return nil
	}
	rules, err := s.Bus.Rules(ctx)
	if err == nil && rules < events.Rules2 {
		err = api.NewProblem(http.StatusConflict, "%s needs rules 2, and this system is on rules %s until you run `keepword upgrade`", a.Action, rules)
	}
	return err
}

// checkGrantOfTarget keeps an agent from being given work that it may not answer.
func (s *server) checkGrantOfTarget(to string, targets []api.Target) error {
	g, granted := s.Grants.Get(to)
	for _, t := range targets {
		if granted && !g.Allows(t.Channel) {
			return api.NewProblem(http.StatusConflict, "%s has no grant for the channel %q, so could not answer; nothing was reassigned", to, t.Channel)
		}
	}
	return nil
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
func (s *server) record(ctx context.Context, request api.AmendRequest, targets []api.Target, horizon terms.Horizon) error {
	atOnce := perAmendment
	switch act := (events.Amendment{By: cmp.Or(request.By, operatorName), Reason: request.Reason}); request.Action {
	case api.Suspend:
		act.Suspend = request.Agent
		return s.Bus.PublishControl(ctx, 0, act)
	case api.Resume:
		act.Resume = request.Agent
		return s.Bus.PublishControl(ctx, 0, act)
	case api.Reassign:
		atOnce = 1 // The record's sequence is the id of the commitment that it opens.
	}
	byChannel := map[string][]api.Target{}
	for _, t := range targets {
		byChannel[t.Channel] = append(byChannel[t.Channel], t)
	}
	var msgs []*nats.Msg
	for _, channel := range slices.Sorted(maps.Keys(byChannel)) {
		for some := range slices.Chunk(byChannel[channel], atOnce) {
			msg, err := bus.Control(s.Bus.LogSubject(bus.PartitionOf(channel), bus.KindControl), amendmentOf(request, some, horizon))
			if err != nil {
				return err
			}
			msgs = append(msgs, msg)
		}
	}
	return s.Bus.PublishAll(ctx, msgs)
}

func amendmentOf(a api.AmendRequest, targets []api.Target, horizon terms.Horizon) events.Amendment {
	amendment := events.Amendment{Channel: targets[0].Channel, By: cmp.Or(a.By, operatorName), Reason: a.Reason}
	for _, t := range targets {
		id, _ := strconv.ParseUint(t.ID, 10, 64) // Only a finding's is no number.
		switch a.Action {
		case api.Void:
			amendment.Void = append(amendment.Void, id)
			if t.Time.Before(horizon.Before) {
				amendment.Spared = horizon.Through
			}
		case api.Acknowledge:
			amendment.Acknowledge = append(amendment.Acknowledge, t.ID)
		case api.Cancel:
			amendment.Cancel = append(amendment.Cancel, id)
		case api.Reassign:
			amendment.Reassign, amendment.CorrelationID, amendment.To = id, t.CorrelationID, a.To
		}
	}
	return amendment
}
