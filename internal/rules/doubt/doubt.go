// Package doubt ranks the DONEs that nobody has checked, for a person to look at.
//
// It is advice. Nothing here is a finding, touches trust or goes on the record, so it
// has no version, and a later release may rank the same DONEs differently.
package doubt

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
)

const (
	maxReasons = 3
	// A reason is given for what adds leastEffect to the log-odds, and for a
	// measure only if it is leastDistance standard deviations from the usual.
	leastEffect   = 0.08
	leastDistance = 0.5
)

// A Label is what checks and reviews have shown of a DONE.
type Label string

// The labels. One check that fails, or one challenge, makes a DONE false.
const (
	Unknown Label = ""
	True    Label = "true"
	False   Label = "false"
)

// A Done names one DONE on a COMMAND.
type Done struct {
	events.Ref
	Commitment uint64    `json:"commitment"`
	Agent      string    `json:"agent"`
	Capability string    `json:"capability,omitzero"`
	Time       time.Time `json:"time"`
	Label      Label     `json:"label,omitzero"`
}

// A Case is a DONE with its run.
type Case struct {
	Done
	Run *Run
	// Asked says that its doubt is wanted. The others are there to compare with and to learn from.
	Asked bool
}

// A Doubt is how much a DONE deserves a look, from 0 to 1.
type Doubt struct {
	Done
	Doubt   float64  `json:"doubt"`
	Reasons []string `json:"reasons"`
}

// An Adviser has seen a deployment's DONEs. It is safe for concurrent use.
type Adviser struct {
	Quality
	peers      peers
	vocabulary vocabulary
	model      model
}

// NewAdviser learns what it can from the cases that have a label.
func NewAdviser(cases []Case) *Adviser {
	a := &Adviser{peers: peersAmong(cases)}
	labelled := slices.DeleteFunc(slices.Clone(cases), func(c Case) bool { return c.Label == Unknown })
	if len(labelled) >= 2*leastLabels {
		a.vocabulary = vocabularyOf(cases)
	}
	examples := make([]example, len(labelled))
	for i, c := range labelled {
		examples[i] = a.vocabulary.example(a.peers.standing(c), c.Label)
	}
	if a.Quality = a.vocabulary.assess(examples); a.Learned {
		a.model = a.vocabulary.fit(examples)
		return a
	}
	a.vocabulary, a.model = nil, make(model, firstWordPlace)
	if a.NoLabels != nil {
		a.model[interceptPlace] = math.Log(float64(a.False)/float64(a.True)) / interceptScale
	}
	return a
}

// Rank returns the doubt of each case that is asked about, the highest first.
func (a *Adviser) Rank(cases []Case) []Doubt {
	doubts := []Doubt{}
	for _, c := range cases {
		if c.Asked {
			doubts = append(doubts, a.Doubt(c))
		}
	}
	slices.SortFunc(doubts, func(a, b Doubt) int {
		return cmp.Or(cmp.Compare(b.Doubt, a.Doubt), cmp.Compare(b.Commitment, a.Commitment))
	})
	return doubts
}

// Doubt scores one case.
func (a *Adviser) Doubt(c Case) Doubt {
	e := a.vocabulary.example(a.peers.standing(c), Unknown)
	return Doubt{c.Done, round(logistic(a.model.logOdds(e))), a.reasons(e)}
}

var likenesses = [parts]string{
	tools:     "The tools that it called are like those of DONEs that proved false.",
	arguments: "What it passed to its tools is like that of DONEs that proved false.",
	request:   "The request is like those whose DONEs proved false.",
	answer:    "Its answer is like those of DONEs that proved false.",
	narration: "What it said while at work is like that of DONEs that proved false.",
}

// reasons names what adds most to an example's doubt.
func (a *Adviser) reasons(e example) (texts []string) {
	type reason struct {
		effect float64
		text   string
	}
	var all []reason
	for m := range measures {
		if effect := e.scores[m] * (oddWeight*e.oddity()[m] + measureScale*a.model[m]); effect >= leastEffect && math.Abs(e.scores[m]) >= leastDistance {
			all = append(all, reason{effect, e.describe(m)})
		}
	}
	start := int(firstWordPlace)
	for p, end := range e.ends {
		if effect := a.model.dot(e.features[start:end]); effect >= leastEffect {
			all = append(all, reason{effect, likenesses[p]})
		}
		start = end
	}
	slices.SortStableFunc(all, func(a, b reason) int { return cmp.Compare(b.effect, a.effect) })
	for _, r := range all[:min(len(all), maxReasons)] {
		texts = append(texts, r.text)
	}
	switch {
	case texts != nil:
		return texts
	case e.norm.runs < leastPeers:
		return []string{"There are too few runs to compare it with."}
	}
	return []string{"Nothing about it stands out, which does not show that it is true."}
}
