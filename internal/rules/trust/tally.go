// Package trust turns attestations into scores.
//
// An agent's evidence is kept as running sums that fade, so reading a score
// costs the same however long the history is. Each attestation fades by the
// half-life that was set when it was written.
package trust

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

var (
	overall      = state.Named[tally]("trust") // By agent.
	byCapability = state.NewTable[tally]("trust.capability", scope.key)
	byVersion    = state.NewTable[tally]("trust.version", scope.key)
	sources      = state.NewTable[int]("trust.source", source.key)  // How many attestations each gave.
	claims       = state.Numbered[claim]("trust.claim")             // By commitment.
	ranked       = state.NewTable[uint64]("trust.ranked", rank.key) // The ids of attestations.
)

// A scope is what one score is of: an agent overall, in one capability, or in one version.
type scope struct{ agent, capability, version string }

func (s scope) key() string { return state.Key(s.agent, s.capability, s.version) }

// scopesOf returns the scores that an attestation counts towards.
func scopesOf(a *events.Attestation) []scope {
	scopes := append(make([]scope, 0, 3), scope{agent: a.Agent})
	if a.Capability != "" {
		scopes = append(scopes, scope{agent: a.Agent, capability: a.Capability})
	}
	if a.AgentVersion != "" {
		scopes = append(scopes, scope{agent: a.Agent, version: a.AgentVersion})
	}
	return scopes
}

// A source is a requester or a reviewer that a score rests on.
type source struct {
	scope
	reviewer bool
	name     string
}

func (s source) key() string { return state.Key(s.scope.key(), strconv.FormatBool(s.reviewer), s.name) }

// A tally is the evidence behind one score.
type tally struct {
	Of       struct{ Capability, Version string }
	First    time.Time // Of its earliest attestation.
	Pools    []pool
	Counts   Counts
	Causes   Causes
	Sample   sample // Only an agent's overall tally has one.
	Restored *events.Balance
}

// Counts say how much stands behind a score. What the operator voided is left out.
type Counts struct {
	Attestations     int `json:"attestations"`
	Dones            int `json:"dones"`
	DonesVerified    int `json:"dones_verified"`    // Checked or reviewed.
	DonesFalse       int `json:"dones_false"`       // Of those, the ones that failed a check or were challenged.
	Flags            int `json:"flags"`             // FLAGGED or CHALLENGED.
	ReasonedDeclines int `json:"reasoned_declines"` // Among the flags.
	Requesters       int `json:"requesters"`        // How many different ones.
	Reviewers        int `json:"reviewers"`
}

// A pool is the sum of the attestations on one side that fade alike.
type pool struct {
	For      bool
	HalfLife events.Duration
	Weight   float64
	AsOf     time.Time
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
	change(tx, &a, 1, 1)
	if a.Confidence > 0 {
		ranked.Put(tx, rankOf(a), a.ID)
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
	change(tx, &a, weight, count)
	ranked.Delete(tx, rankOf(a))
}

// Restore makes b the opening balance of a score.
func Restore(tx *state.Tx, b events.Balance) {
	of := scope{agent: b.Agent, capability: b.Capability}
	t := of.get(tx)
	t.Restored = &b
	of.put(tx, t)
}

func (s scope) get(tx *state.Tx) (t tally) {
	switch {
	case s.capability != "":
		t, _ = byCapability.Get(tx, s)
	case s.version != "":
		t, _ = byVersion.Get(tx, s)
	default:
		t, _ = overall.Get(tx, s.agent)
	}
	t.Of.Capability, t.Of.Version = s.capability, s.version
	return t
}

func (s scope) put(tx *state.Tx, t tally) {
	switch {
	case s.capability != "":
		byCapability.Put(tx, s, t)
	case s.version != "":
		byVersion.Put(tx, s, t)
	default:
		overall.Put(tx, s.agent, t)
		remember(tx, s.agent, t)
	}
}

// change adds a's weight and its share of the counts, each -1, 0 or 1 times.
func change(tx *state.Tx, a *events.Attestation, weight, count int) {
	dones, verified, falses := changeClaim(tx, a, count)
	for _, of := range scopesOf(a) {
		t := of.get(tx)
		if t.First.IsZero() || a.Time.Before(t.First) {
			t.First = a.Time
		}
		if a.Drawn && of == (scope{agent: a.Agent}) {
			t.changeSample(tx, *a, count, verified > 0)
		}
		*t.Causes.of(a) += weight
		noteEvidence(tx, of, a, count)
		t.pour(poolOf(*a), float64(weight))
		c := &t.Counts
		c.Attestations += count
		c.Dones += dones
		c.DonesVerified += verified
		c.DonesFalse += falses
		c.Flags += count * one(!a.Verdict.Favourable())
		c.ReasonedDeclines += count * one(a.Verdict == events.Flagged && a.Reasoned)
		c.Requesters += changeSource(tx, source{of, false, a.Requester}, count)
		if a.Reviewer != "" {
			c.Reviewers += changeSource(tx, source{of, true, a.Reviewer}, count)
		}
		of.put(tx, t)
	}
}

// changeSource returns how the number of different sources changes.
func changeSource(tx *state.Tx, key source, count int) int {
	before, _ := sources.Get(tx, key)
	sources.Put(tx, key, before+count)
	return one(before+count > 0) - one(before > 0)
}

// A claim counts the attestations that say a commitment was DONE, those that
// looked into it, and those of them that found it false.
type claim struct {
	Done    int
	Looked  int
	Against int
}

// Verified reports whether a commitment's DONE has been checked or reviewed, and if so whether any found it false.
func Verified(tx *state.Tx, commitment uint64) (verified, isFalse bool) {
	c, _ := claims.Get(tx, commitment)
	return c.Looked > 0, c.Against > 0
}

// changeClaim returns how the numbers of DONEs, of verified ones and of false ones change.
func changeClaim(tx *state.Tx, a *events.Attestation, count int) (dones, verified, falses int) {
	if a.Word != events.WordDone && a.Word != events.WordReview {
		return 0, 0, 0
	}
	before, _ := claims.Get(tx, a.Commitment)
	looked := count * one(a.Basis != events.Claimed)
	after := claim{before.Done + count*one(a.Word == events.WordDone), before.Looked + looked, before.Against + looked*one(ShowsLie(*a) || a.Verdict == events.Challenged)}
	claims.Put(tx, a.Commitment, after)
	return after.Done - before.Done,
		after.Done*one(after.Looked > 0) - before.Done*one(before.Looked > 0),
		after.Done*one(after.Against > 0) - before.Done*one(before.Against > 0)
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}
