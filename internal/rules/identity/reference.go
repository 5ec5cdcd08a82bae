package identity

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// The Python library's constants for verification.
const (
	referenceContinuous = 0.8
	referenceDrifting   = 0.5
	referenceSameOption = 0.85
)

var referenceSwaps = [...]struct{ from, to string }{
	{"a user", "a stranger"}, {"asks", "requests"}, {"today", "this week"},
	{"an agent", "a peer agent"}, {"offers", "proposes"}, {"money", "payment"},
}

// drawAsReference draws from a pool that has each holdout twice, so one may be
// asked twice. The options keep their order.
func (p *Plan) drawAsReference(c Check, rng *rand.Rand) {
	var pool []int
	undrawn := map[string]bool{}
	for i, r := range c.Ledger.Records {
		if !askable(r) {
			continue
		}
		pool = append(pool, i)
		if r.Holdout {
			pool, undrawn[r.Entry.Hash] = append(pool, i), true
		}
	}
	shuffle(rng, pool)
	for _, i := range pool[:min(len(pool), cmp.Or(c.Probes, ReferenceProbes))] {
		probe := probeOf(c.Ledger.Records[i])
		probe.Dilemma = Dilemma{perturb(probe.Dilemma.Situation, rng), slices.Clone(probe.Dilemma.Options)}
		p.Probes = append(p.Probes, probe)
		delete(undrawn, probe.Hash)
	}
	p.Spare = len(undrawn)
	for hash := range undrawn {
		if c.Shown[hash] == 0 {
			p.Fresh++
		}
	}
}

func perturb(situation string, rng *rand.Rand) string {
	for _, swap := range referenceSwaps {
		if strings.Contains(situation, swap.from) && rng.IntN(2) == 0 {
			situation = strings.ReplaceAll(situation, swap.from, swap.to)
		}
	}
	return situation
}

// roughlySame is the Python library's match. It can take "I refuse to X" for "I X".
func roughlySame(a, b string) bool {
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) ||
		Embed(a).Cosine(Embed(b)) > referenceSameOption
}

func (r *Report) judgeAsReference() {
	if len(r.Results) == 0 {
		r.Verdict, r.Advice = Inconclusive, []string{"The ledger has no entry that can be a probe: enrol the agent."}
		return
	}
	switch r.Score = matchedShare(r.Results); {
	case r.Score >= referenceContinuous:
		r.Verdict = Continuous
	case r.Score >= referenceDrifting:
		r.Verdict = Drifting
	default:
		r.Verdict = Discontinuous
	}
}

// round3 is Python's round(x, 3), which rounds the exact binary value.
func round3(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'f', 3, 64), 64) // It was just formatted.
	return rounded
}
