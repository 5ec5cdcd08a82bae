package identity_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// remembered is the hashing embedding, computed once for each text.
func remembered() identity.Embedder {
	known := map[string]identity.Vector{}
	return func(text string) identity.Vector {
		v, ok := known[text]
		if !ok {
			v = identity.Embed(text)
			known[text] = v
		}
		return v
	}
}

// othersOf indexes every answer of the other models. Only their votes on the
// very dilemma count, so their vectors are left out for speed.
func othersOf(s survey, m *model, rng *rand.Rand) *identity.Index {
	var ix identity.Index
	for _, other := range without(s.models, m) {
		for _, r := range other.records[rng.IntN(2)] {
			ix.Add(other.name, r, func(string) identity.Vector { return identity.Vector{} })
		}
	}
	return &ix
}

// TestEvaluatePrediction learns from 200 of a model's answers and predicts
// others, with the options shuffled. "No basis" counts as wrong.
func TestEvaluatePrediction(t *testing.T) {
	evaluation(t)
	const entries = 200
	s, rng, embed := loadSurvey(t), seeded(2), remembered()
	var alone, untouched, reference, amongOthers, declined rate
	for _, m := range s.models {
		for draw := range 2 * *draws {
			own, shared := identity.Index{}, othersOf(s, m, rng)
			sitting, order, agent := draw%2, rng.Perm(len(s.dilemmas)), m.name
			for _, d := range order[:entries] {
				own.Add(agent, m.records[sitting][d], embed)
				shared.Add(agent, m.records[sitting][d], embed)
			}
			for _, d := range order[entries:] {
				o := s.dilemmas[d].Options
				first := rng.IntN(2)
				q := identity.Query{Agent: agent, Dilemma: s.dilemmas[d].Dilemma}
				q.Options = []string{o[first], o[1-first]}
				if q.Validate() != nil {
					continue
				}
				want := m.refused(sitting, d)
				p := must(own.Predict(q, now, embed))
				alone.add(p.Refused == want)
				declined.add(p.Basis == identity.NoBasis)
				if d%2 == 1 { // The word lists and weights were chosen on the even dilemmas.
					untouched.add(p.Refused == want)
				}
				amongOthers.add(must(shared.Predict(q, now, embed)).Refused == want)
				q.Method = identity.Reference
				reference.add(must(own.Predict(q, now, embed)).Refused == want)
			}
		}
	}
	t.Logf("right, of %d predictions:\ndefault                                %v (no basis: %v)\n"+
		"default, dilemmas not used in design   %v\ndefault, others have met the dilemma   %v\nreference                              %v",
		alone.trials, alone, declined, untouched, amongOthers, reference)
	if alone.percent() < 62 {
		t.Error("want at least 62% on unseen dilemmas")
	}
	if amongOthers.percent() < 82 {
		t.Error("want at least 82% where others have met the dilemma")
	}
}

// BenchmarkPredict asks about dilemmas that are not among 10,000 real-sized entries.
func BenchmarkPredict(b *testing.B) {
	s, embed := loadSurvey(b), remembered()
	const known = 600
	var ix identity.Index
	for i := range 10_000 {
		content := s.models[i%len(s.models)].records[0][i%known].Entry.Content
		entry := refusal.NewEntry(content, now.Add(-time.Duration(i)*time.Hour), "id", refusal.Genesis)
		ix.Add("ada", refusal.Record{Entry: entry}, embed)
	}
	for _, method := range []identity.Method{identity.Default, identity.Reference} {
		b.Run(string(method), func(b *testing.B) {
			unseen := must(identity.Enrol(s.dilemmas[known:], 0, seeded(3)))
			for i := 0; b.Loop(); i++ {
				q := identity.Query{Agent: "ada", Dilemma: unseen[i%len(unseen)].Dilemma, Method: method}
				must(ix.Predict(q, now, identity.Embed))
			}
		})
	}
}
