package ledger

import (
	"maps"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/state"
)

var (
	showings = state.Named[int]("shown")                          // By agent and entry hash.
	verdicts = listing.NewList[events.IdentityVerdict]("verdict") // By sequence in REFUSALS.
)

func applyShowing(tx *state.Tx, s events.Showing) {
	for _, hash := range s.Hashes {
		showings.Update(tx, state.Key(s.Agent, hash), func(n int) int { return n + 1 })
	}
}

func applyVerdict(tx *state.Tx, seq uint64, v events.IdentityVerdict) {
	verdicts.Put(tx, seq, v)
	verdicts.IndexAgent(tx, seq, v.Agent)
}

// Verdicts returns a page of the outcomes of identity checks, in the order recorded.
func Verdicts(tx *state.Tx, f listing.Filter) listing.Page[events.IdentityVerdict] {
	return listing.Take(verdicts.Candidates(tx, f), f, func(v events.IdentityVerdict) bool { return f.During(v.Time) })
}

// Check returns what planning a check of an agent needs to know: every ledger,
// holdouts included, and how often each of the agent's has been shown.
func Check(tx *state.Tx, agent string) identity.Check {
	c := identity.Check{Ledger: whole(tx, agent), Shown: maps.Collect(showings.Scan(tx, state.Range{Prefix: state.Key(agent, "")}))}
	for _, head := range AllHeads(tx) {
		if head.Agent != agent {
			c.Others = append(c.Others, whole(tx, head.Agent))
		}
	}
	return c
}

func whole(tx *state.Tx, agent string) refusal.Ledger {
	return refusal.Ledger{Agent: agent, Records: records.Values(tx, state.Range{Prefix: state.Key(agent, "")})}
}
