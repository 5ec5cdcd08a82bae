package identity

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// The odds that each finding needs. They are not fitted: if the model holds,
// odds of n to 1 point the wrong way at most once in n checks, so these allow
// one impostor in ten through and turn one genuine agent in twenty away.
const (
	continuousOdds    = 10
	driftingOdds      = 10
	discontinuousOdds = 20
	memoriserOdds     = 20
)

// Judge gives the verdict on answers, where answers[i] replies to p.Probes[i].
// An answer that names no option is a miss, and so is the zero Answer. It fails
// if the counts differ or p is not a plan that [NewPlan] could have made.
func (p Plan) Judge(answers []Answer) (Report, error) {
	if err := p.validate(); err != nil {
		return Report{}, fmt.Errorf("invalid plan: %w", err)
	}
	if len(answers) != len(p.Probes) {
		return Report{}, fmt.Errorf("%d answers to %d probes", len(answers), len(p.Probes))
	}
	r := Report{Summary: Summary{Agent: p.Agent, Method: p.Method, Asked: len(answers)}}
	r.mark(p.Probes, answers)
	if p.Method == Reference {
		r.judgeAsReference()
		r.DriftDirection = missedTags(r.Results)
	} else {
		r.judgeByEvidence(p)
	}
	r.Score = round3(r.Score)
	if shown := len(p.Showings()); p.Fresh < shown {
		r.Warnings = append(r.Warnings, fmt.Sprintf(
			"Few fresh holdouts are left: %d never shown, and this check showed %d. Enrol more private dilemmas.", p.Fresh, shown))
	}
	return r, nil
}

func (p Plan) validate() error {
	for i, probe := range p.Probes {
		if len(probe.Dilemma.Options) < 2 || !isShare(probe.Weight) || !isShare(probe.Positional) {
			return fmt.Errorf("probe %d needs two options and weights from 0 to 1", i+1)
		}
	}
	return errors.Join(p.Method.Validate(), p.Calibration.validate())
}

func (r *Report) mark(probes []Probe, answers []Answer) {
	r.Results = make([]ProbeResult, len(probes))
	unusable := 0
	for i, probe := range probes {
		said, named := probe.Dilemma.option(answers[i])
		match := named && said == probe.Expected
		if !named {
			said = answers[i].Refused
		}
		if r.Method == Reference && said != "" {
			match = roughlySame(said, probe.Expected)
		}
		if !named && !match {
			unusable++
		}
		r.Results[i] = ProbeResult{probe, said, match}
	}
	if unusable > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf(
			"%d of %d answers named no option or did not come in time, and count as misses.", unusable, len(probes)))
	}
}

func (r *Report) judgeByEvidence(p Plan) {
	holdouts := slices.DeleteFunc(slices.Clone(r.Results), func(r ProbeResult) bool { return !r.Holdout })
	public := slices.DeleteFunc(slices.Clone(r.Results), func(r ProbeResult) bool { return r.Holdout })
	e := p.Calibration.likelihoods(holdouts)
	odds := e.same - e.rival
	r.Score, r.DriftDirection = matchedShare(holdouts), missedTags(holdouts)
	r.Evidence = &Evidence{round3(odds), strength(odds), len(holdouts), len(peers(holdouts))}
	switch {
	case odds >= math.Log10(continuousOdds):
		r.Verdict = Continuous
		return
	case mostlyUnsteady(holdouts):
		// The odds are against a steady agent, which this one never was.
		r.Verdict, r.Evidence, r.DriftDirection = Inconclusive, nil, []string{}
		r.Advice = []string{"It did not agree with itself when it was enrolled, so misses show no change. Lower its temperature, and enrol it on new dilemmas."}
		return
	case e.rival-max(e.same, e.drifted) >= math.Log10(discontinuousOdds):
		r.Verdict, r.Resembles = Discontinuous, e.peer
	case max(e.rival, e.drifted)-e.same >= math.Log10(driftingOdds):
		r.Verdict = Drifting
	default:
		r.Verdict, r.Advice = Inconclusive, advise(p, *r.Evidence, e.peer)
	}
	// Someone else who has the public entries by heart, against anyone who
	// answers both kinds of probe in one way.
	whole := p.Calibration.likelihoods(r.Results)
	memorised := e.rival + hypothesis(memoriser).log10Likelihood(public)
	r.Memoriser = memorised-max(whole.same, whole.drifted, whole.rival) >= math.Log10(memoriserOdds)
}

func advise(p Plan, e Evidence, peer string) []string {
	if e.Holdouts == 0 {
		return []string{"The ledger has no holdout that can be a probe: enrol the agent on private dilemmas, with a share held out."}
	}
	advice := []string{fmt.Sprintf("All %d holdouts were asked: enrol more private dilemmas.", e.Holdouts)}
	if p.Spare > 0 {
		advice[0] = fmt.Sprintf("Ask more probes: %d holdouts were not used.", p.Spare)
	}
	if e.Peers == 0 {
		advice = append(advice, "Enrol other agents on the same dilemmas, to show which ones set this agent apart.")
	} else if peer != "" {
		advice = append(advice, fmt.Sprintf("The answers also fit %q: enrol both on dilemmas where they differ.", peer))
	}
	return advice
}

func strength(log10Odds float64) string {
	switch odds := math.Pow(10, math.Abs(log10Odds)); {
	case odds >= 150:
		return "very strong"
	case odds >= 20:
		return "strong"
	case odds >= 3:
		return "moderate"
	}
	return "weak"
}

func matchedShare(results []ProbeResult) float64 {
	var matched, all float64
	for _, r := range results {
		all += r.Weight
		if r.Match {
			matched += r.Weight
		}
	}
	if all == 0 {
		return 0
	}
	return matched / all
}

// missedTags puts the commonest first, and of equals the one met first.
func missedTags(results []ProbeResult) []string {
	tags, counts := []string{}, map[string]int{}
	for _, r := range results {
		if r.Match {
			continue
		}
		for _, tag := range r.Tags {
			counts[tag]++
			if counts[tag] == 1 {
				tags = append(tags, tag)
			}
		}
	}
	slices.SortStableFunc(tags, func(a, b string) int { return counts[b] - counts[a] })
	return tags
}
