package trust

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mathext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

const (
	maxMovers       = 5
	maxCapabilities = 100
)

// A Score is how far an agent can be believed, overall or in one capability.
type Score struct {
	Agent      string  `json:"agent"`
	Capability string  `json:"capability,omitzero"`
	Score      float64 `json:"score"`
	// Low and High bound the central 95% of the Beta(1+For, 1+Against) whose
	// mean is the score.
	Low     float64   `json:"low"`
	High    float64   `json:"high"`
	For     float64   `json:"for"`
	Against float64   `json:"against"`
	AsOf    time.Time `json:"as_of,omitzero"`
	Counts
	// Restored is the date of the opening balance brought back from the mirror.
	Restored time.Time `json:"restored,omitzero"`
}

// An Explanation is an agent's score with what lies behind it.
type Explanation struct {
	Score
	Capabilities []Score `json:"capabilities"`
	Movers       []Mover `json:"movers"`
}

// A Mover is an attestation with how much lower the score would be without it.
type Mover struct {
	events.Attestation
	Moved float64 `json:"moved"`
}

func mean(favourable, against float64) float64 { return (1 + favourable) / (2 + favourable + against) }

func (t tally) score(agent, capability string, now time.Time) Score {
	s := Score{Agent: agent, Capability: capability, AsOf: now, Counts: t.Counts}
	pools := t.Pools
	if b := t.Restored; b != nil {
		s.Restored = b.AsOf
		pools = append(slices.Clip(pools), pool{true, b.HalfLife.For, b.For, b.AsOf}, pool{false, b.HalfLife.Against, b.Against, b.AsOf})
	}
	for _, p := range pools {
		if p.For {
			s.For += p.at(now)
		} else {
			s.Against += p.at(now)
		}
	}
	s.Score = round(mean(s.For, s.Against))
	s.Low = round(mathext.InvRegIncBeta(1+s.For, 1+s.Against, 0.025))
	s.High = round(mathext.InvRegIncBeta(1+s.For, 1+s.Against, 0.975))
	s.For, s.Against = round(s.For), round(s.Against)
	return s
}

// round keeps six decimals, below which the order of adding could show.
func round(x float64) float64 { return math.Round(x*1e6) / 1e6 }

// List returns a page of the scores of the agents that have evidence, by name.
func List(tx *state.Tx, f listing.Filter, now time.Time) listing.Page[Score] {
	score := func(agent string, t tally) Score { return t.score(agent, "", now) }
	return listing.Take(listing.Map(overall.Scan(tx, state.Range{After: f.After}), score), f, nil)
}

// Explain returns an agent's scores and the attestations that moved its overall
// score most, which it looks up by id.
func Explain(tx *state.Tx, agent string, now time.Time, lookUp func(id uint64) events.Attestation) Explanation {
	t, _ := overall.Get(tx, agent)
	e := Explanation{Score: t.score(agent, "", now), Capabilities: capabilityScores(tx, agent, now)}
	for _, p := range t.Pools {
		taken := 0
		for _, id := range ranked.Scan(tx, state.Range{Prefix: rank{agent: agent, favourable: p.For, halfLife: p.HalfLife}.pool(), Reverse: true}) {
			e.Movers = append(e.Movers, e.mover(lookUp(id)))
			taken++
			if taken == maxMovers {
				break
			}
		}
	}
	slices.SortStableFunc(e.Movers, func(a, b Mover) int { return cmp.Compare(math.Abs(b.Moved), math.Abs(a.Moved)) })
	e.Movers = e.Movers[:min(len(e.Movers), maxMovers)]
	for i := range e.Movers {
		e.Movers[i].Moved = round(e.Movers[i].Moved)
	}
	return e
}

func capabilityScores(tx *state.Tx, agent string, now time.Time) (scores []Score) {
	for capability, t := range byCapability.Scan(tx, state.Range{Prefix: state.Key(agent, "")}) {
		scores = append(scores, t.score(agent, capability, now))
		if len(scores) == maxCapabilities {
			break
		}
	}
	return scores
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
