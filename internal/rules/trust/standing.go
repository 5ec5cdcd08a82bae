package trust

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// A Standing is an agent's scores as of its latest evidence, so it stays the
// same while the agent is idle.
type Standing struct {
	Score
	Capabilities []Score `json:"capabilities"`
}

// Standings returns a page of the agents that have evidence, by name.
func Standings(tx *state.Tx, f listing.Filter) listing.Page[Standing] {
	standing := func(agent string, t tally) Standing {
		return Standing{t.record(tx, agent, t.latest()).Score, capabilityScores(tx, agent, t.latest())}
	}
	return listing.Take(listing.Map(overall.Scan(tx, state.Range{After: f.After}), standing), f, nil)
}

func (t tally) latest() (at time.Time) {
	if t.Restored != nil {
		at = t.Restored.AsOf
	}
	for _, p := range t.Pools {
		if p.AsOf.After(at) {
			at = p.AsOf
		}
	}
	return at
}

// Deduct returns b without what a adds to the same score at b's date.
func Deduct(b events.Balance, a events.Attestation) events.Balance {
	if a.Revoked || b.Capability != "" && b.Capability != a.Capability {
		return b
	}
	side := &b.Against
	if a.Verdict.Favourable() {
		side = &b.For
	}
	*side = max(*side-poolOf(a).at(b.AsOf), 0)
	return b
}
