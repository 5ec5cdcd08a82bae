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
	return listing.Take(func(yield func(string, Standing) bool) {
		for agent, t := range overall.Scan(tx, state.Range{After: f.After}) {
			at := t.latest()
			if !yield(agent, Standing{t.score(agent, "", at), capabilityScores(tx, agent, at)}) {
				return
			}
		}
	}, f, func(Standing) bool { return true })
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
