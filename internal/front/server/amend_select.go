package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
)

// selectTargets returns what a request selects, less what is amended already.
func (s *server) selectTargets(ctx context.Context, a api.AmendRequest, horizon terms.Horizon) ([]api.Target, error) {
	switch a.Action {
	case api.Void:
		return s.selectAttestations(ctx, a, horizon)
	case api.Acknowledge:
		return targets(ctx, a, "finding", findingFilter, s.Findings, func(v events.Finding) (api.Target, bool) {
			return api.Target{ID: v.ID, Ref: v.Ref, Agent: v.Agent, Kind: string(v.Kind), Time: v.Time}, v.Acknowledged == ""
		})
	case api.Cancel, api.Reassign, api.Suspend, api.Resume: // The last two only list what the agent owes.
		list := func(ctx context.Context, f listing.Filter) (listing.Page[events.Commitment], error) {
			if len(a.IDs) == 0 {
				f.State = commitment.Live // Only one that is named must be told from one that does not exist.
			}
			return s.Commitments(ctx, f)
		}
		return targets(ctx, a, "commitment", commitmentFilter, list, func(v events.Commitment) (api.Target, bool) {
			selected := v.State.Live() && (a.Action == api.Cancel || listing.Allows(a.Agent, v.Obligor))
			return api.Target{ID: strconv.FormatUint(v.ID, 10), Ref: v.Ref, Agent: report.Holder(v), Kind: string(v.Kind), Time: v.Opened}, selected
		})
	}
	return nil, badField("action", "must be one of %s", []string{api.Void, api.Acknowledge, api.Cancel, api.Reassign, api.Suspend, api.Resume})
}

// selectAttestations leaves out those that are forgotten. Only one from behind the horizon needs the archive to tell.
func (s *server) selectAttestations(ctx context.Context, a api.AmendRequest, horizon terms.Horizon) ([]api.Target, error) {
	commitments := map[string]uint64{}
	selected, err := targets(ctx, a, "attestation", attestationFilter, s.Attestations, func(v events.Attestation) (api.Target, bool) {
		t := api.Target{ID: strconv.FormatUint(v.ID, 10), Ref: v.Ref, Agent: v.Agent, Kind: judge.KindOf(v), Time: v.Time}
		commitments[t.ID] = v.Commitment
		return t, v.Voided == ""
	})
	isOld := func(t api.Target) bool { return t.Time.Before(horizon.Before) }
	if err != nil || !slices.ContainsFunc(selected, isOld) {
		return selected, err
	}
	cull, err := s.keeper.Cull(ctx, horizon)
	if err != nil {
		return nil, fmt.Errorf("%w; select only what came since %s, which does not need it", err, report.When(horizon.Before.Add(time.Second)))
	}
	return slices.DeleteFunc(selected, func(t api.Target) bool { return isOld(t) && !cull.Spares(commitments[t.ID]) }), nil
}

// targets walks a list, newest first since that is where an outage is. The
// function describes a row, and says whether it can still be amended.
func targets[V any](
	ctx context.Context, a api.AmendRequest, noun string, form filterForm,
	list listing.Fetch[V], describe func(V) (api.Target, bool),
) (selected []api.Target, _ error) {
	f, err := form.parse(api.Parameters(a.Filter()))
	if err != nil {
		return nil, err
	}
	f.Newest, f.Limit = true, listing.MaxLimit
	missing := map[string]bool{}
	for _, id := range a.IDs {
		missing[id] = true
	}
	for row, err := range listing.All(ctx, f, list) {
		if err != nil {
			return nil, err
		}
		target, amendable := describe(row)
		if amendable && (len(a.IDs) == 0 || missing[target.ID]) {
			selected = append(selected, target)
		}
		if len(selected) > maxAmended {
			return nil, api.NewProblem(http.StatusRequestEntityTooLarge, "that selects over %d %ss; narrow it by time", maxAmended, noun)
		}
		delete(missing, target.ID)
		if len(a.IDs) > 0 && len(missing) == 0 {
			break
		}
	}
	if i := slices.IndexFunc(a.IDs, func(id string) bool { return missing[id] }); i >= 0 {
		return nil, api.NewProblem(http.StatusNotFound, "no %s selected has the id %q; nothing was amended", noun, a.IDs[i])
	}
	slices.Reverse(selected)
	return selected, nil
}
