package trust

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mathext"
)

// sure is the chance from which a difference is called one.
const sure = 0.95

// A Comparison says whether one version of an agent does worse than another.
type Comparison struct {
	Version string `json:"agentversion"`
	Against string `json:"against"`
	// Answer is "worse", "better" or "unclear".
	Answer string `json:"answer"`
	// ChanceWorse is the chance that a smaller share of Version's tasks go well.
	ChanceWorse float64 `json:"chance_worse"`
	Text        string  `json:"text"`
}

// outcomes counts the tasks that went well and badly. A DONE that anyone challenged went badly.
type outcomes struct{ good, bad int }

func outcomesOf(s Score) outcomes {
	c := s.Causes
	return outcomes{max(s.Dones-s.DonesFalse-c.Policy, 0), s.DonesFalse + c.Policy + c.WrongWord + c.Failure + c.Decline + c.Expired}
}

// Compare counts tasks and not their weights, since old evidence has faded more.
// It takes each version's share of good ones to be Beta(1+good, 1+bad).
func Compare(version, against Score) Comparison {
	a, b := outcomesOf(version), outcomesOf(against)
	// The integral runs over the quantiles of the better known, where the other's curve is smooth.
	narrow, wide, flipped := b, a, a.good+a.bad > b.good+b.bad
	if flipped {
		narrow, wide = a, b
	}
	const steps = 400
	chance := 0.0
	for i := range steps {
		share := mathext.InvRegIncBeta(float64(1+narrow.good), float64(1+narrow.bad), (float64(i)+0.5)/steps)
		chance += mathext.RegIncBeta(float64(1+wide.good), float64(1+wide.bad), share) / steps
	}
	if flipped {
		chance = 1 - chance
	}

	c := Comparison{Version: version.Version, Against: against.Version, Answer: "unclear", ChanceWorse: math.Round(chance*1000) / 1000}
	percent := func(p float64) float64 { return min(math.Floor(100*p), 99) }
	switch {
	case a.good+a.bad == 0 || b.good+b.bad == 0:
		c.Text = fmt.Sprintf("Version %s cannot be compared with %s", c.Version, c.Against)
	case chance >= sure:
		c.Answer, c.Text = "worse", fmt.Sprintf("Version %s is worse than %s (%.0f%% sure)", c.Version, c.Against, percent(chance))
	case 1-chance >= sure:
		c.Answer, c.Text = "better", fmt.Sprintf("Version %s is better than %s (%.0f%% sure)", c.Version, c.Against, percent(1-chance))
	default:
		c.Text = fmt.Sprintf("It is not clear whether version %s is worse than %s (a chance of %.0f%%)", c.Version, c.Against, percent(chance))
	}
	c.Text += fmt.Sprintf(": %d of its %d tasks went well, against %d of %d.", a.good, a.good+a.bad, b.good, b.good+b.bad)
	return c
}
