package trust

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mathext"

	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// A Score is how far an agent can be believed: overall, in one capability or in one version.
type Score struct {
	Agent      string  `json:"agent"`
	Capability string  `json:"capability,omitzero"`
	Version    string  `json:"agentversion,omitzero"`
	Score      float64 `json:"score"`
	Recent     float64 `json:"recent"` // The same, of the newest [RecentCount] attestations.
	// Low and High bound the central 95% of the Beta(1+For, 1+Against) whose
	// mean is the score.
	Low     float64   `json:"low"`
	High    float64   `json:"high"`
	For     float64   `json:"for"`
	Against float64   `json:"against"`
	AsOf    time.Time `json:"as_of,omitzero"`
	Counts
	Causes Causes `json:"causes"`
	// FalseRate is an overall score's, once one of the agent's DONEs has been drawn at random and reviewed.
	FalseRate *Estimate `json:"false_rate,omitzero"`
	// Restored is the date of the opening balance brought back from the mirror.
	Restored time.Time `json:"restored,omitzero"`
	// The tracker knows these.
	listing.Name
}

// Lower returns the lower of the score and the recent one, which is what a level is held to.
func (s Score) Lower() float64 { return min(s.Score, s.Recent) }

// Unscored returns the score of an agent that has no evidence.
func Unscored(agent string, now time.Time) Score {
	s := tally{}.score(agent, now)
	s.Recent = s.Score
	return s
}

func mean(favourable, against float64) float64 { return (1 + favourable) / (2 + favourable + against) }

// weights returns what is left of the evidence on each side at a time.
func (t tally) weights(now time.Time) (favourable, against float64) {
	pools := t.Pools
	if b := t.Restored; b != nil {
		pools = append(slices.Clip(pools), pool{true, b.HalfLife.For, b.For, b.AsOf}, pool{false, b.HalfLife.Against, b.Against, b.AsOf})
	}
	for _, p := range pools {
		if p.For {
			favourable += p.at(now)
		} else {
			against += p.at(now)
		}
	}
	return favourable, against
}

// score leaves out the recent one, which takes more than the tally.
func (t tally) score(agent string, now time.Time) Score {
	s := Score{Agent: agent, Capability: t.Of.Capability, Version: t.Of.Version, AsOf: now, Counts: t.Counts, Causes: t.Causes, FalseRate: t.Sample.estimate(t.Counts)}
	if t.Restored != nil {
		s.Restored = t.Restored.AsOf
	}
	s.For, s.Against = t.weights(now)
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
	score := func(agent string, t tally) Score { return t.record(tx, agent, now).Score }
	return listing.Take(listing.Map(overall.Scan(tx, state.Range{After: f.After}), score), f, nil)
}
