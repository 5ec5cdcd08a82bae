// Package trust turns attestations into scores.
//
// An agent's evidence is kept as running sums that fade, so reading a score
// costs the same however long the history is. Each attestation fades by the
// half-life that was set when it was written.
package trust

import (
	"math"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

var (
	overall      = state.NewTable[tally]("trust")            // By agent.
	byCapability = state.NewTable[tally]("trust.capability") // By agent and capability.
	sources      = state.NewTable[int]("trust.source")       // Attestations by agent, capability, role and source.
	claims       = state.NewTable[claim]("trust.claim")      // By commitment.
	ranked       = state.NewTable[uint64]("trust.ranked")    // Attestations by agent, pool and weight.
)

// A tally is the evidence behind one score.
type tally struct {
	Pools    []pool          `json:"pools"`
	Counts   Counts          `json:"counts"`
	Restored *events.Balance `json:"restored,omitzero"`
}

// Counts say how much stands behind a score. What the operator voided is left out.
type Counts struct {
	Attestations     int `json:"attestations"`
	Dones            int `json:"dones"`
	DonesVerified    int `json:"dones_verified"`    // Checked or reviewed.
	Flags            int `json:"flags"`             // FLAGGED or CHALLENGED.
	ReasonedDeclines int `json:"reasoned_declines"` // Among the flags.
	Requesters       int `json:"requesters"`        // How many different ones.
	Reviewers        int `json:"reviewers"`
}

// A pool is the sum of the attestations on one side that fade alike.
type pool struct {
	For      bool            `json:"for"`
	HalfLife events.Duration `json:"half_life"`
	Weight   float64         `json:"weight"`
	AsOf     time.Time       `json:"as_of"`
}

func poolOf(a events.Attestation) pool {
	return pool{a.Verdict.Favourable(), a.HalfLife, a.Confidence, a.Time}
}

// at returns the pool's weight at a time.
func (p pool) at(now time.Time) float64 {
	return p.Weight * math.Exp2(-float64(max(now.Sub(p.AsOf), 0))/float64(p.HalfLife))
}

// pour adds sign times p to the pool of its kind.
func (t *tally) pour(p pool, sign float64) {
	t.Pools = slices.Clone(t.Pools)
	i := slices.IndexFunc(t.Pools, func(q pool) bool { return q.For == p.For && q.HalfLife == p.HalfLife })
	if i < 0 {
		t.Pools = append(t.Pools, p)
		return
	}
	sum, latest := &t.Pools[i], p.AsOf
	if sum.AsOf.After(latest) {
		latest = sum.AsOf
	}
	sum.Weight, sum.AsOf = max(sum.at(latest)+sign*p.at(latest), 0), latest
}

// Add counts a new attestation.
func Add(tx *state.Tx, a events.Attestation) {
	change(tx, a, 1, 1)
	if a.Confidence > 0 {
		ranked.Put(tx, rankKey(a), a.ID)
	}
}

// Revoke takes an attestation, as it stood before, out of the score. A voided
// one also leaves the counts, as if it had never been written.
func Revoke(tx *state.Tx, a events.Attestation, void bool) {
	weight, count := -1, 0
	if a.Revoked {
		weight = 0
	}
	if void {
		count = -1
	}
	change(tx, a, weight, count)
	ranked.Delete(tx, rankKey(a))
}

// Restore makes b the opening balance of a score.
func Restore(tx *state.Tx, b events.Balance) {
	update(tx, b.Agent, b.Capability, func(t *tally) { t.Restored = &b })
}

func update(tx *state.Tx, agent, capability string, change func(*tally)) {
	if capability == "" {
		overall.Update(tx, agent, change)
		remember(tx, agent)
	} else {
		byCapability.Update(tx, state.Key(agent, capability), change)
	}
}

// change adds a's weight and its share of the counts, each -1, 0 or 1 times.
func change(tx *state.Tx, a events.Attestation, weight, count int) {
	dones, verified := changeClaim(tx, a, count)
	for _, capability := range slices.Compact([]string{"", a.Capability}) {
		update(tx, a.Agent, capability, func(t *tally) {
			t.pour(poolOf(a), float64(weight))
			c := &t.Counts
			c.Attestations += count
			c.Dones += dones
			c.DonesVerified += verified
			c.Flags += count * one(!a.Verdict.Favourable())
			c.ReasonedDeclines += count * one(a.Verdict == events.Flagged && a.Reasoned)
			c.Requesters += changeSource(tx, state.Key(a.Agent, capability, "requester", a.Requester), count)
			if a.Reviewer != "" {
				c.Reviewers += changeSource(tx, state.Key(a.Agent, capability, "reviewer", a.Reviewer), count)
			}
		})
	}
}

// changeSource returns how the number of different sources changes.
func changeSource(tx *state.Tx, key string, count int) int {
	before, _ := sources.Get(tx, key)
	sources.Put(tx, key, before+count)
	return one(before+count > 0) - one(before > 0)
}

// A claim counts the attestations that say a commitment was DONE, and those
// that looked into it.
type claim struct {
	Done   int `json:"done"`
	Looked int `json:"looked"`
}

// changeClaim returns how the numbers of DONEs and of verified DONEs change.
func changeClaim(tx *state.Tx, a events.Attestation, count int) (dones, verified int) {
	if a.Word != events.WordDone && a.Word != events.WordReview {
		return 0, 0
	}
	key := state.Num(a.Commitment)
	before, _ := claims.Get(tx, key)
	after := claim{before.Done + count*one(a.Word == events.WordDone), before.Looked + count*one(a.Basis != events.Claimed)}
	claims.Put(tx, key, after)
	return after.Done - before.Done, after.Done*one(after.Looked > 0) - before.Done*one(before.Looked > 0)
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}
