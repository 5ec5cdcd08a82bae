package doubt

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

const (
	// An agent's work of one capability has peers of its own from ownPeers runs on. Until
	// then it is compared with all work, if there are leastPeers runs of that.
	ownPeers   = 10
	leastPeers = 5
	// leastSpread keeps runs that are nearly all alike from making much of a small difference.
	leastSpread = 0.25
	// farthest bounds a standard score, so that no one measure decides.
	farthest = 3
)

// oddity is how much each measure counts where there are no labels. A run that fails has
// usually laboured, and how much it wrote shows that better than how many calls it made.
var oddity = [measures]float64{written: 0.8, failures: 0.2, repeats: 0.2, answerLength: 0.2}

// A norm is what is usual among some runs: the mean and the spread of each measure's logarithm.
type norm struct {
	runs         int
	mean, spread [measures]float64
}

func normOf(runs []*Run) *norm {
	n, logs := &norm{runs: len(runs)}, make([]float64, len(runs))
	for m := range measures {
		for i, run := range runs {
			logs[i] = math.Log1p(float64(run.counts[m]))
		}
		mean, spread := stat.PopMeanStdDev(logs, nil)
		n.mean[m], n.spread[m] = mean, max(spread, leastSpread)
	}
	return n
}

// peers has the norm of each kind of work.
type peers struct {
	all *norm
	own map[kind]*norm
}

type kind struct{ agent, capability string }

func kindOf(c Case) kind { return kind{c.Agent, c.Capability} }

func peersAmong(cases []Case) peers {
	var all []*Run
	byKind := map[kind][]*Run{}
	for _, c := range cases {
		all, byKind[kindOf(c)] = append(all, c.Run), append(byKind[kindOf(c)], c.Run)
	}
	p := peers{all: normOf(all), own: map[kind]*norm{}}
	for k, runs := range byKind {
		if len(runs) >= ownPeers {
			p.own[k] = normOf(runs)
		}
	}
	return p
}

// A standing is how far a run is from its peers on each measure, in standard deviations.
type standing struct {
	run    *Run
	norm   *norm
	scores [measures]float64
}

func (p peers) standing(c Case) standing {
	s := standing{run: c.Run, norm: p.own[kindOf(c)]}
	if s.norm == nil {
		s.norm = p.all
	}
	if s.norm.runs >= leastPeers {
		for m, count := range c.Run.counts {
			s.scores[m] = min(max((math.Log1p(float64(count))-s.norm.mean[m])/s.norm.spread[m], -farthest), farthest)
		}
	}
	return s
}

// oddity returns the measures' weights. Where no text is recorded, calls are all that shows effort.
func (s standing) oddity() [measures]float64 {
	weights := oddity
	if s.norm.mean[written] == 0 {
		weights[calls] = weights[written]
	}
	return weights
}

// odd is the score that needs no labels.
func (s standing) odd() float64 {
	weights := s.oddity()
	return floats.Dot(s.scores[:], weights[:])
}

// describe says how the run differs from its peers on a measure.
func (s standing) describe(m measure) string {
	usual := fmt.Sprintf("%.0f", math.Expm1(s.norm.mean[m]))
	return fmt.Sprintf([measures]string{
		written:      "It wrote %d bytes while at work, against a usual %s.",
		failures:     "%d of its tool calls failed, against a usual %s.",
		repeats:      "%d of its calls or orders repeated an earlier one, against a usual %s.",
		answerLength: "Its answer has %d bytes, against a usual %s.",
		calls:        "It called tools %d times, against a usual %s.",
	}[m], s.run.counts[m], usual)
}
