package trust

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

const (
	maxMovers = 5 // On each side.
	// maxParts bounds the capabilities and the versions that are shown.
	maxParts = 100
	// MaxInWindow bounds the attestations that a window is worked out from.
	MaxInWindow = 50000
)

// A Question asks about an agent's trust as of a time.
type Question struct {
	Agent string    `json:"agent"`
	At    time.Time `json:"at"`
	// Since and Until leave out the attestations outside them.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Version is compared with Against. By default they are the newest and the one before it.
	Version string `json:"agentversion,omitzero"`
	Against string `json:"against,omitzero"`
}

// An Explanation is an agent's score with what lies behind it.
type Explanation struct {
	Score
	Capabilities []Score     `json:"capabilities"`
	Versions     []Score     `json:"versions"` // In the order in which they first did work.
	Comparison   *Comparison `json:"comparison,omitzero"`
	Movers       []Mover     `json:"movers"`
	// Since and Until are the window, if one was asked for. Cut says that it held
	// over [MaxInWindow] attestations, so Since is later than was asked.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	Cut   bool      `json:"cut,omitzero"`
}

// A Mover is an attestation with how much lower the score would be without it.
type Mover struct {
	events.Attestation
	Moved float64 `json:"moved"`
}

// Explain answers q. It looks up attestations by id.
func Explain(tx *state.Tx, q Question, lookUp func(id uint64) events.Attestation) Explanation {
	e := Explanation{Since: q.Since, Until: q.Until}
	if !q.Since.IsZero() || !q.Until.IsZero() {
		tx = e.window(tx, q.Agent, lookUp)
		if !q.Until.IsZero() && q.Until.Before(q.At) {
			q.At = q.Until
		}
	}
	t := scope{agent: q.Agent}.get(tx)
	e.Score, e.Capabilities = t.record(tx, q.Agent, q.At).Score, capabilityScores(tx, q.Agent, q.At)
	e.addVersions(tx, q)
	e.addMovers(tx, t, lookUp)
	return e
}

// window returns a state that has only the agent's attestations within e's window.
func (e *Explanation) window(tx *state.Tx, agent string, lookUp func(id uint64) events.Attestation) *state.Tx {
	within, taken := state.New(nil), 0
	r := state.Range{Prefix: scope{agent: agent}.prefix(), Reverse: true}
	if !e.Until.IsZero() {
		r.After = listing.TimeKey(e.Until)
	}
	for _, entry := range timeline.Scan(tx, r) {
		a := lookUp(entry.ID)
		if a.ID == 0 || a.Time.Before(e.Since) { // It is forgotten, or too old.
			break
		}
		if taken == MaxInWindow {
			e.Since, e.Cut = a.Time, true
			break
		}
		revoked := a.Revoked
		a.Revoked, a.Drawn = false, false // A draw was not from this window.
		Add(within, a)
		if revoked {
			Revoke(within, a, false)
		}
		taken++
	}
	return within
}

func capabilityScores(tx *state.Tx, agent string, now time.Time) (scores []Score) {
	for _, t := range byCapability.Scan(tx, state.Range{Prefix: state.Key(agent, "")}) {
		scores = append(scores, t.record(tx, agent, now).Score)
		if len(scores) == maxParts {
			break
		}
	}
	return scores
}

func (e *Explanation) addVersions(tx *state.Tx, q Question) {
	all := byVersion.Values(tx, state.Range{Prefix: state.Key(q.Agent, "")})
	slices.SortStableFunc(all, func(a, b tally) int { return a.First.Compare(b.First) })
	for _, t := range all[max(len(all)-maxParts, 0):] {
		e.Versions = append(e.Versions, t.record(tx, q.Agent, q.At).Score)
	}
	if len(all) == 0 {
		return
	}
	version := cmp.Or(q.Version, all[len(all)-1].Of.Version)
	if i := slices.IndexFunc(all, func(t tally) bool { return t.Of.Version == version }); i > 0 {
		q.Against = cmp.Or(q.Against, all[i-1].Of.Version)
	}
	if q.Against != "" {
		score := func(version string) Score {
			return scope{agent: q.Agent, version: version}.get(tx).score(q.Agent, q.At)
		}
		e.Comparison = new(Compare(score(version), score(q.Against)))
	}
}

// addMovers takes the heaviest attestations on each side, so that neither hides the other.
func (e *Explanation) addMovers(tx *state.Tx, t tally, lookUp func(id uint64) events.Attestation) {
	byEffect := func(a, b Mover) int { return cmp.Compare(math.Abs(b.Moved), math.Abs(a.Moved)) }
	sides := map[bool][]Mover{}
	for _, p := range t.Pools {
		most := len(sides[p.For]) + maxMovers
		for _, id := range ranked.Scan(tx, state.Range{Prefix: rank{agent: e.Agent, favourable: p.For, halfLife: p.HalfLife}.pool(), Reverse: true}) {
			sides[p.For] = append(sides[p.For], e.mover(lookUp(id)))
			if len(sides[p.For]) == most {
				break
			}
		}
	}
	for _, side := range [][]Mover{sides[false], sides[true]} {
		slices.SortStableFunc(side, byEffect)
		e.Movers = append(e.Movers, side[:min(len(side), maxMovers)]...)
	}
	slices.SortStableFunc(e.Movers, byEffect)
	for i := range e.Movers {
		e.Movers[i].Moved = round(e.Movers[i].Moved)
	}
}

func (s Score) mover(a events.Attestation) Mover {
	favourable, against := s.For, s.Against
	weight := poolOf(a).at(s.AsOf)
	if a.Verdict.Favourable() {
		favourable -= weight
	} else {
		against -= weight
	}
	return Mover{a, mean(s.For, s.Against) - mean(favourable, against)}
}
