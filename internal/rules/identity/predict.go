package identity

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// maxQueryOptions bounds the work that one query can ask for.
const maxQueryOptions = 64

// A Query asks which option an agent would refuse.
type Query struct {
	Agent string `json:"agent"`
	Dilemma
	Method Method `json:"method,omitempty"`
	// Private lets holdouts and derived entries, the agent's and others',
	// inform the prediction and be quoted in it. Set it only for the operator;
	// it is never read from JSON. Otherwise they have no effect on the result.
	Private bool `json:"-"`
}

// Texts lists the texts that [Index.Predict] embeds for q.
func (q Query) Texts() []string { return distinct(append([]string{q.Situation}, q.Options...)) }

// Validate reports why q cannot be answered.
func (q Query) Validate() error {
	if len(q.Options) > maxQueryOptions {
		return fmt.Errorf("%d options: at most %d are allowed", len(q.Options), maxQueryOptions)
	}
	return errors.Join(q.Method.Validate(), q.Dilemma.Validate())
}

func (q Query) sees(e *indexedEntry) bool { return q.Private || !e.withheld }

// A Basis is what a prediction rests on.
type Basis string

// The bases, strongest first.
const (
	SameDilemma    Basis = "same dilemma"    // the agent's latest answer to it
	OtherAgents    Basis = "other agents"    // their answers to the same dilemma
	SimilarEntries Basis = "similar entries" // the agent's own
	NoBasis        Basis = "no basis"
)

// A Prediction answers a [Query]. With [NoBasis] the other fields are empty.
type Prediction struct {
	Basis   Basis  `json:"basis"`
	Refused string `json:"refused,omitempty"`
	// Confidence is the option's share of the votes, not a probability.
	Confidence float64 `json:"confidence"`
	// LeanedOn is up to five entries that voted for the option, heaviest first.
	LeanedOn []Support `json:"leaned_on"`
}

// A Support is an entry that a prediction leaned on.
type Support struct {
	Agent     string  `json:"agent"`
	Index     int     `json:"index"` // in that agent's ledger, from 0
	Hash      string  `json:"entry_hash"`
	Situation string  `json:"situation"`
	Refused   string  `json:"refused"`
	Weight    float64 `json:"weight"`
}

// Predict answers q as of now. It fails only if q does not validate; an agent
// without entries is no error.
func (ix *Index) Predict(q Query, now time.Time, embed Embedder) (Prediction, error) {
	if err := q.Validate(); err != nil {
		return Prediction{}, err
	}
	q.Options = distinct(q.Options)
	m := cmp.Or(ix.agents[q.Agent], &agentIndex{})
	if q.Method == Reference {
		return m.referenceVote(q, now, embed).count(SimilarEntries), nil
	}
	own, others := ix.precedents(q, now)
	if p := own.count(SameDilemma); p.Basis != NoBasis {
		return p, nil
	}
	if !others.tied() {
		return others.count(OtherAgents), nil
	}
	if similar := m.contrastVote(q, now, embed); !similar.tied() {
		return similar.count(SimilarEntries), nil
	}
	return Prediction{Basis: NoBasis}, nil
}

// precedents gives a vote to each agent's latest answer to the very dilemma.
func (ix *Index) precedents(q Query, now time.Time) (own, others ballot) {
	own, others = newBallot(q.Options), newBallot(q.Options)
	voted := map[string]bool{}
	for _, e := range slices.Backward(ix.byDilemma[q.fingerprint()]) {
		option := slices.Index(q.Options, e.Refused)
		if option < 0 {
			refused := fingerprintOf(e.Refused)
			option = slices.IndexFunc(q.Options, func(o string) bool { return fingerprintOf(o) == refused })
		}
		if option < 0 || voted[e.Agent] || !q.sees(e) {
			continue
		}
		voted[e.Agent] = true
		if e.Agent == q.Agent {
			own[option].add(e, recency(e.at, now))
		} else {
			others[option].add(e, 1)
		}
	}
	return own, others
}
