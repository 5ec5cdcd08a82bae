package doubt

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
)

const (
	// oddWeight is what the score with no labels adds to the log-odds before anything is learnt.
	oddWeight = 0.5
	// measureScale weighs a measure's standard score against a part's words, whose length is 1.
	measureScale = 0.25
	// interceptScale is large so that the penalty hardly touches the share of false DONEs.
	interceptScale = 5
	maxIterations  = 100
)

// The places in a model of what is no word.
const (
	interceptPlace = int32(measures) + iota
	firstWordPlace
)

// A vocabulary has the terms that more than one run has.
type vocabulary map[term]word

type word struct {
	place  int32
	rarity float32 // Its inverse document frequency.
}

func vocabularyOf(cases []Case) vocabulary {
	runsWith := map[term]int{}
	var shared []term // In an order that does not vary, so that sums do not.
	for _, c := range cases {
		for _, t := range c.Run.terms {
			if runsWith[t.term]++; runsWith[t.term] == 2 {
				shared = append(shared, t.term)
			}
		}
	}
	v := make(vocabulary, len(shared))
	for i, t := range shared {
		v[t] = word{firstWordPlace + int32(i), float32(math.Log(float64(1+len(cases)) / float64(1+runsWith[t])))}
	}
	return v
}

// An example is a run as a model sees it.
type example struct {
	standing
	features []feature
	ends     [parts]int // Where each part's features end. The measures and the intercept come first.
	isFalse  bool
}

type feature struct {
	place int32
	value float32
}

// example weighs words by TF-IDF, and gives each part the same length.
func (v vocabulary) example(s standing, label Label) example {
	e := example{standing: s, isFalse: label == False, features: make([]feature, 0, int(firstWordPlace)+len(s.run.terms))}
	for m, score := range s.scores {
		e.features = append(e.features, feature{int32(m), float32(measureScale * score)})
	}
	e.features = append(e.features, feature{interceptPlace, interceptScale})
	terms := s.run.terms
	for p := range parts {
		start, squares := len(e.features), 0.0
		for ; len(terms) > 0 && terms[0].term.part() == p; terms = terms[1:] {
			if w := v[terms[0].term]; w.rarity > 0 {
				value := terms[0].weight * w.rarity
				e.features, squares = append(e.features, feature{w.place, value}), squares+float64(value*value)
			}
		}
		for i := start; i < len(e.features); i++ {
			e.features[i].value /= float32(math.Sqrt(squares))
		}
		e.ends[p] = len(e.features)
	}
	return e
}

// A model is the weights of a logistic regression, by place.
type model []float64

func (m model) dot(features []feature) (sum float64) {
	for _, f := range features {
		sum += m[f.place] * float64(f.value)
	}
	return sum
}

func (m model) logOdds(e example) float64 { return oddWeight*e.odd() + m.dot(e.features) }

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// fit returns the likeliest model, given a standard normal prior on each weight.
func (v vocabulary) fit(examples []example) model {
	problem := optimize.Problem{
		Func: func(weights []float64) float64 {
			loss := floats.Dot(weights, weights) / 2
			for _, e := range examples {
				margin := model(weights).logOdds(e)
				if e.isFalse {
					margin = -margin
				}
				loss += max(margin, 0) + math.Log1p(math.Exp(-math.Abs(margin)))
			}
			return loss
		},
		Grad: func(gradient, weights []float64) {
			copy(gradient, weights)
			for _, e := range examples {
				miss := logistic(model(weights).logOdds(e))
				if e.isFalse {
					miss--
				}
				for _, f := range e.features {
					gradient[f.place] += miss * float64(f.value)
				}
			}
		},
	}
	start := make([]float64, int(firstWordPlace)+len(v))
	// The loss is convex, so wherever the search stops is the best that it has found.
	result, _ := optimize.Minimize(problem, start, &optimize.Settings{GradientThreshold: 1e-3, MajorIterations: maxIterations}, &optimize.LBFGS{Store: 5})
	if result == nil {
		return start
	}
	return result.X
}
