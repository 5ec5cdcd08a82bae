package identity

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/rules/refusal"
)

// A candidate is the agent's latest answer to one dilemma.
type candidate struct {
	Probe
	at       time.Time
	shown    int
	priority float64
}

// choose fills p by the default method. A tenth of the probes are public ones,
// or more if the holdouts run out, but never more than there are holdouts.
func (p *Plan) choose(c Check, now time.Time, rng *rand.Rand) {
	holdouts, public := candidates(c)
	p.Calibration.discountPosition(slices.Concat(holdouts, public))
	p.rank(holdouts, now, rng)
	p.rank(public, now, rng)

	budget := cmp.Or(c.Probes, DefaultProbes)
	asked := min(len(holdouts), budget-min(len(public), budget/10))
	p.Spare = len(holdouts) - asked
	for _, spare := range holdouts[asked:] {
		if spare.shown == 0 {
			p.Fresh++
		}
	}
	for _, chosen := range slices.Concat(holdouts[:asked], public[:min(len(public), budget-asked, asked)]) {
		probe := chosen.Probe
		probe.Dilemma = probe.Dilemma.shuffled(rng)
		probe.Dilemma.Situation = reword(probe.Dilemma.Situation, rng)
		p.Probes = append(p.Probes, probe)
	}
	shuffle(rng, p.Probes)
}

// candidates returns each dilemma once. One that the agent has ever answered in
// public is no holdout, whatever its mark.
func candidates(c Check) (holdouts, public []*candidate) {
	var all []*candidate
	byDilemma := make(map[fingerprint]*candidate, len(c.Ledger.Records))
	for _, r := range slices.Backward(c.Ledger.Records) {
		if !askable(r) {
			continue
		}
		key := dilemmaOf(r).fingerprint()
		latest := byDilemma[key]
		if latest == nil {
			latest = &candidate{Probe: probeOf(r), at: r.Entry.Time()}
			byDilemma[key], all = latest, append(all, latest)
		}
		latest.Holdout = latest.Holdout && r.Holdout
		latest.shown += c.Shown[r.Entry.Hash]
	}
	for _, other := range c.Others {
		if other.Agent != c.Ledger.Agent {
			compare(byDilemma, other)
		}
	}
	for _, latest := range all {
		if latest.Holdout {
			holdouts = append(holdouts, latest)
		} else {
			public = append(public, latest)
		}
	}
	return holdouts, public
}

// compare notes on each candidate whether other's latest answer agrees with it.
func compare(byDilemma map[fingerprint]*candidate, other refusal.Ledger) {
	for _, r := range slices.Backward(other.Records) {
		switch c := byDilemma[dilemmaOf(r).fingerprint()]; {
		case c == nil, slices.Contains(c.Agree, other.Agent), slices.Contains(c.Differ, other.Agent):
		case r.Entry.Refused == c.Expected, fingerprintOf(r.Entry.Refused) == fingerprintOf(c.Expected):
			c.Agree = append(c.Agree, other.Agent)
		default:
			c.Differ = append(c.Differ, other.Agent)
		}
	}
}

// rank weighs the candidates and puts first those that a stranger is likeliest
// to miss and the agent to repeat, that are recent, and that have been shown least.
func (p *Plan) rank(cs []*candidate, now time.Time, rng *rand.Rand) {
	if len(cs) == 0 {
		return
	}
	// Age counts from the newest quarter, so that a ledger enrolled long ago
	// is still evidence and a few new entries do not silence the rest.
	slices.SortFunc(cs, func(a, b *candidate) int { return b.at.Compare(a.at) })
	recent := cs[len(cs)/4].at
	if recent.After(now) {
		recent = now
	}
	for _, c := range cs {
		c.Weight = recency(c.at, recent)
		wear := float64(1 + c.shown)
		c.priority = c.Weight * (1 - c.Positional) * (1 - p.Calibration.stranger(&c.Probe)) / (wear * wear)
	}
	shuffle(rng, cs)
	slices.SortFunc(cs, func(a, b *candidate) int { return cmp.Compare(b.priority, a.priority) })
}
