package api

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
)

// selectTargets returns what a request selects, less what is amended already.
func (s *server) selectTargets(ctx context.Context, a AmendRequest) ([]Target, error) {
	switch a.Action {
	case Void:
		return targets(ctx, a, "attestation", attestationFilter, s.Attestations, func(v events.Attestation) (Target, bool) {
			return Target{strconv.FormatUint(v.ID, 10), v.Ref, v.Agent, judge.KindOf(v), v.Time, v.ID}, v.Voided == ""
		})
	case Acknowledge:
		return targets(ctx, a, "finding", findingFilter, s.Findings, func(v events.Finding) (Target, bool) {
			return Target{v.ID, v.Ref, v.Agent, string(v.Kind), v.Time, 0}, v.Acknowledged == ""
		})
	case Cancel:
		return targets(ctx, a, "commitment", commitmentFilter, s.Commitments, func(v events.Commitment) (Target, bool) {
			return Target{strconv.FormatUint(v.ID, 10), v.Ref, report.Holder(v), string(v.Kind), v.Opened, v.ID}, v.State.Live()
		})
	}
	return nil, badField("action", "must be %s, %s or %s", Void, Acknowledge, Cancel)
}

// targets walks a list, newest first since that is where an outage is. The
// function describes a row, and says whether it can still be amended.
func targets[V any](
	ctx context.Context, a AmendRequest, noun string, form filterForm,
	list func(context.Context, listing.Filter) (listing.Page[V], error), describe func(V) (Target, bool),
) (selected []Target, _ error) {
	f, err := form.parse(parametersOf(a.filter()))
	if err != nil {
		return nil, err
	}
	f.Newest, f.Limit = true, listing.MaxLimit
	missing := map[string]bool{}
	for _, id := range a.IDs {
		missing[id] = true
	}
	for row, err := range listing.All(f, func(f listing.Filter) (listing.Page[V], error) { return list(ctx, f) }) {
		if err != nil {
			return nil, err
		}
		target, amendable := describe(row)
		if amendable && (len(a.IDs) == 0 || missing[target.ID]) {
			selected = append(selected, target)
		}
		if len(selected) > maxAmended {
			return nil, problem(http.StatusRequestEntityTooLarge, "that selects over %d %ss; narrow it by time", maxAmended, noun)
		}
		delete(missing, target.ID)
		if len(a.IDs) > 0 && len(missing) == 0 {
			break
		}
	}
	if i := slices.IndexFunc(a.IDs, func(id string) bool { return missing[id] }); i >= 0 {
		return nil, problem(http.StatusNotFound, "no %s selected has the id %q; nothing was amended", noun, a.IDs[i])
	}
	slices.Reverse(selected)
	return selected, nil
}
