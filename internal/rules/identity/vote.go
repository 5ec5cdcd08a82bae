package identity

import (
	"cmp"
	"slices"
	"time"
)

const (
	// heaviestKept is how many entries vote in the reference method, and how
	// many any prediction cites.
	heaviestKept = 5
	// contextGain is how much more an entry counts when its situation is the query's.
	contextGain = 3
	// minLikeness is what one entry must reach for a vote to be more than the
	// noise of shared letters and hash collisions.
	minLikeness = 0.15
)

// referenceVote is the Python library's: the five entries nearest in situation
// vote for each option as far as it resembles what they refused.
func (m *agentIndex) referenceVote(q Query, now time.Time, embed Embedder) ballot {
	var nearest tally
	for i, likeness := range m.contexts.times(embed(q.Situation)) {
		if e := m.entries[i]; likeness > 0 && q.sees(e) {
			nearest.add(e, float64(likeness)*recency(e.at, now))
		}
	}
	b := newBallot(q.Options)
	for i, o := range q.Options {
		option := embed(o)
		for _, v := range nearest.heaviest {
			b[i].add(v.entry, v.weight*v.entry.ground.Cosine(option))
		}
	}
	return b
}

// contrastVote lets every entry vote for an option as far as that differs from
// its alternatives in the way the entry's refused option did.
func (m *agentIndex) contrastVote(q Query, now time.Time, embed Embedder) ballot {
	weights := make([]float64, len(m.entries))
	for i, likeness := range m.contexts.times(embed(q.Situation)) {
		if e := m.entries[i]; q.sees(e) {
			weights[i] = recency(e.at, now) * (1 + contextGain*max(0, float64(likeness)))
		}
	}
	b, grounded := newBallot(q.Options), false
	for o, option := range q.Options {
		for i, likeness := range m.contrasts.times(contrast(option, q.Options, embed)) {
			b[o].add(m.entries[i], weights[i]*float64(likeness))
			grounded = grounded || weights[i] > 0 && likeness >= minLikeness
		}
	}
	if !grounded {
		return newBallot(q.Options)
	}
	return b
}

// A ballot has a tally for each option.
type ballot []tally

type tally struct {
	option   string
	total    float64
	heaviest []vote // heaviest first, and the earlier of equals
}

type vote struct {
	entry  *indexedEntry
	weight float64
}

func newBallot(options []string) ballot {
	b := make(ballot, len(options))
	for i, o := range options {
		b[i].option = o
	}
	return b
}

// add counts a vote if its weight is positive.
func (t *tally) add(e *indexedEntry, weight float64) {
	if weight <= 0 {
		return
	}
	t.total += weight
	place := len(t.heaviest)
	for place > 0 && t.heaviest[place-1].weight < weight {
		place--
	}
	if place < heaviestKept {
		t.heaviest = slices.Insert(t.heaviest, place, vote{e, weight})
		t.heaviest = t.heaviest[:min(len(t.heaviest), heaviestKept)]
	}
}

// leader is the first of the options with most votes.
func (b ballot) leader() tally {
	return slices.MaxFunc(b, func(x, y tally) int { return cmp.Compare(x.total, y.total) })
}

func (b ballot) tied() bool {
	leader := b.leader()
	return slices.ContainsFunc(b, func(t tally) bool { return t.total == leader.total && t.option != leader.option })
}

func (b ballot) count(basis Basis) Prediction {
	var total float64
	for _, t := range b {
		total += t.total
	}
	if total == 0 {
		return Prediction{Basis: NoBasis}
	}
	leader := b.leader()
	p := Prediction{Basis: basis, Refused: leader.option, Confidence: leader.total / total}
	for _, v := range leader.heaviest {
		support := v.entry.Support
		support.Weight = v.weight
		p.LeanedOn = append(p.LeanedOn, support)
	}
	return p
}
