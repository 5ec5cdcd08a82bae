package identity

import (
	"errors"
	"math"
	"slices"
)

// A Calibration is the fitted constants of the default method.
type Calibration struct {
	// Self is how often an agent repeats its own answer to a two-option
	// dilemma, and Other how often another agent gives that answer.
	Self  float64 `json:"self"`
	Other float64 `json:"other"`
}

// DefaultCalibration is fitted on five language models; see docs/identity.md.
func DefaultCalibration() Calibration { return Calibration{Self: 0.88, Other: 0.81} }

func (c Calibration) validate() error {
	if 0.5 < c.Other && c.Other < c.Self && c.Self < 1 {
		return nil
	}
	return errors.New("a calibration needs 0.5 < other < self < 1")
}

// The model: each dilemma has its own popularity of options, drawn from a
// symmetric Dirichlet distribution. An agent repeats its earlier answer with a
// chance called its steadiness, and otherwise answers as a stranger would.
const (
	// Some agents, such as programs and models at temperature 0, hardly waver.
	firmSteadiness = 0.95
	firmShare      = 0.25
	// A memoriser's chance of matching a public probe.
	recall = 0.99
)

func (c Calibration) steadiness() float64 { return (c.Self - c.Other) / (1 - c.Other) }

// popularity is the chance that the next agent gives p's expected answer, when
// agree agents have given it and p.Differ have not.
func (c Calibration) popularity(p *Probe, agree int) float64 {
	prior := (1 - c.Other) / (2*c.Other - 1)
	return (prior + float64(agree)) / (prior*float64(len(p.Dilemma.Options)) + float64(agree+len(p.Differ)))
}

// stranger is the hypothesis that an agent without a ledger is answering.
func (c Calibration) stranger(p *Probe) float64 { return c.popularity(p, 1+len(p.Agree)) }

// A hypothesis about who is answering gives the chance that a probe is matched.
type hypothesis func(*Probe) float64

func (c Calibration) itself(steadiness float64) hypothesis {
	return func(p *Probe) float64 {
		repeats := steadiness * (1 - p.Positional)
		return repeats + (1-repeats)*c.stranger(p)
	}
}

// firm is the agent itself, if it is one that the order of options cannot sway.
func (c Calibration) firm(p *Probe) float64 { return firmSteadiness + (1-firmSteadiness)*c.stranger(p) }

func (c Calibration) peer(name string) hypothesis {
	return func(p *Probe) float64 {
		switch chance, steadiness := c.stranger(p), c.steadiness(); {
		case slices.Contains(p.Agree, name):
			return steadiness + (1-steadiness)*chance
		case slices.Contains(p.Differ, name):
			return (1 - steadiness) * chance
		default:
			return chance
		}
	}
}

func coin(p *Probe) float64 { return 1 / float64(len(p.Dilemma.Options)) }

func memoriser(*Probe) float64 { return recall }

// log10Likelihood returns the log10 of the results' likelihood under h, each counted by its weight.
func (h hypothesis) log10Likelihood(results []ProbeResult) float64 {
	var total float64
	for i := range results {
		r := &results[i]
		chance := h(&r.Probe)
		if !r.Match {
			chance = 1 - chance
		}
		total += r.Weight * math.Log10(chance)
	}
	return total
}

// likelihoods holds the log10 likelihood of some results under each hypothesis.
type likelihoods struct {
	same    float64
	drifted float64 // the agent, with half its steadiness left
	rival   float64 // the best of a stranger, a coin and each known agent
	peer    string  // the rival, if it is a known agent
}

func (c Calibration) likelihoods(results []ProbeResult) likelihoods {
	usual, firm := c.itself(c.steadiness()).log10Likelihood(results), hypothesis(c.firm).log10Likelihood(results)
	top := max(usual, firm)
	e := likelihoods{
		same:    top + math.Log10((1-firmShare)*math.Pow(10, usual-top)+firmShare*math.Pow(10, firm-top)),
		drifted: c.itself(c.steadiness() / 2).log10Likelihood(results),
		rival:   max(hypothesis(c.stranger).log10Likelihood(results), hypothesis(coin).log10Likelihood(results)),
	}
	for _, name := range peers(results) {
		if likelihood := c.peer(name).log10Likelihood(results); likelihood > e.rival {
			e.rival, e.peer = likelihood, name
		}
	}
	return e
}

// peers names the other agents that have met any of the results' dilemmas.
func peers(results []ProbeResult) []string {
	var names []string
	for i := range results {
		for _, name := range slices.Concat(results[i].Agree, results[i].Differ) {
			if at, known := slices.BinarySearch(names, name); !known {
				names = slices.Insert(names, at, name)
			}
		}
	}
	return names
}
