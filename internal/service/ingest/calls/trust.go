package calls

import (
	"cmp"
	"context"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

func (s *server) trust(ctx context.Context, from bus.Caller, r events.TrustRequest) (none events.Trust, _ error) {
	agent := cmp.Or(r.Agent, from.Name)
	if err := cmp.Or(checkName("agent", agent), checkName("capability", cmp.Or(r.Capability, "any"))); err != nil {
		return none, err
	}
	records, err := s.services.TrustRecords(ctx, []string{agent}, r.Capability)
	if err != nil {
		return none, err
	}
	return trustOf(records[0]), nil
}

func trustOf(r trust.Record) events.Trust {
	return events.Trust{
		Agent: r.Agent, Capability: r.Capability, Score: r.Score.Score, Recent: r.Recent, Attestations: r.Attestations,
		Unheard: r.Unheard, Likely: r.Likely, Person: r.Person,
	}
}

func (s *server) available(ctx context.Context, _ bus.Caller, r events.AvailableRequest) (answer events.Availability, err error) {
	var pool string
	switch {
	case r.Role != "" && r.Capability != "":
		err = badRequest("name a role or a capability, and not both")
	case r.Role != "":
		pool, err = "role:"+r.Role, checkName("role", r.Role)
	case r.Capability != "":
		pool, err = "capability:"+r.Capability, checkName("capability", r.Capability)
	}
	if err != nil {
		return answer, err
	}
	if _, err := s.catchUpWithOperator(ctx, s.stored); err != nil {
		return answer, err
	}
	agents, err := store.View(s.store, func(tx *state.Tx) []string {
		answer.Rules = terms.Rules(tx, 0)
		return slices.DeleteFunc(s.presence.in(pool), func(agent string) bool {
			g, _ := commitment.GrantOf(tx, agent)
			return g.Revoked || commitment.IsSuspended(tx, agent)
		})
	})
	if err != nil || len(agents) == 0 {
		return answer, err
	}
	records, err := s.bestKnown(ctx, agents, r.Capability)
	slices.SortStableFunc(records, byTrust)
	for _, record := range records[:min(len(records), listing.DefaultLimit)] {
		answer.Agents = append(answer.Agents, trustOf(record))
	}
	return answer, err
}

// bestKnown returns each agent's record in a capability, or its overall one if it has nothing there.
func (s *server) bestKnown(ctx context.Context, agents []string, capability string) ([]trust.Record, error) {
	records, err := s.services.TrustRecords(ctx, agents, "")
	if err != nil || capability == "" {
		return records, err
	}
	within, err := s.services.TrustRecords(ctx, agents, capability)
	for i, r := range within {
		if r.Attestations > 0 {
			records[i] = r
		}
	}
	return records, err
}
