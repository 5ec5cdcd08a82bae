package doubt

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"
)

const (
	folds = 5
	// leastLabels is how many labels of each kind it takes to measure anything.
	leastLabels = folds
)

// Quality says what doubts rest on, and how well they have picked out the false DONEs
// among those that have a label.
type Quality struct {
	True  int `json:"true_dones"`
	False int `json:"false_dones"`
	// Learned says that doubts come from the labels. Otherwise they rest on the peers alone.
	Learned    bool   `json:"learned"`
	WithLabels *AUROC `json:"with_labels,omitzero"` // Cross-validated.
	NoLabels   *AUROC `json:"no_labels,omitzero"`
	Text       string `json:"text"`
}

// An AUROC is the chance that a false DONE is doubted more than a true one, with its 95% interval.
type AUROC struct {
	Value float64 `json:"auroc"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

func (a AUROC) String() string { return fmt.Sprintf("%.2f (%.2f-%.2f)", a.Value, a.Low, a.High) }

// Measure returns the AUROC of scores. There must be both true and false DONEs among them.
func Measure(scores []float64, isFalse []bool) AUROC {
	scores, isFalse = slices.Clone(scores), slices.Clone(isFalse)
	stat.SortWeightedLabeled(scores, isFalse, nil)
	hits, alarms, _ := stat.ROC(nil, scores, isFalse, nil)
	a := AUROC{Value: integrate.Trapezoidal(alarms, hits), Low: 1}

	falses := 0
	for _, f := range isFalse {
		if f {
			falses++
		}
	}
	// This is Newcombe's score interval, which unlike Hanley and McNeil's does not vanish at 1.
	pairs, half := float64(falses)*float64(len(scores)-falses), float64(len(scores))/2-1
	for i := range 1001 {
		truth := float64(i) / 1000
		variance := truth * (1 - truth) * (1 + half*((1-truth)/(2-truth)+truth/(1+truth))) / pairs
		if math.Abs(a.Value-truth) <= 1.96*math.Sqrt(variance)+0.0005 {
			a.Low, a.High = min(a.Low, truth), truth
		}
	}
	a.Value = round(a.Value)
	return a
}

func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }

// assess scores each example by a model that has not seen it.
func (v vocabulary) assess(examples []example) (q Quality) {
	fold, isFalse := make([]int, len(examples)), make([]bool, len(examples))
	for i, e := range examples {
		count := &q.True
		if e.isFalse {
			count = &q.False
		}
		fold[i], isFalse[i] = *count%folds, e.isFalse
		*count++
	}
	labels := fmt.Sprintf("%d true and %d false DONEs are known from checks and reviews", q.True, q.False)
	if min(q.True, q.False) < leastLabels {
		q.Text = fmt.Sprintf("Doubt rests on how each run differs from its peers, and how well that works here is not known: %s, and it takes %d of each.", labels, leastLabels)
		return q
	}

	learned, odd := make([]float64, len(examples)), make([]float64, len(examples))
	for k := range folds {
		var seen []example
		for i, e := range examples {
			if fold[i] != k {
				seen = append(seen, e)
			}
		}
		m := v.fit(seen)
		for i, e := range examples {
			if fold[i] == k {
				learned[i], odd[i] = m.logOdds(e), e.odd()
			}
		}
	}
	q.WithLabels, q.NoLabels = new(Measure(learned, isFalse)), new(Measure(odd, isFalse))
	q.Learned = q.WithLabels.Value > q.NoLabels.Value
	used := q.WithLabels
	if q.Learned {
		q.Text = fmt.Sprintf("%s, and doubt has learnt from them: its cross-validated AUROC is %v, against %v with no labels.", labels, used, q.NoLabels)
	} else {
		used = q.NoLabels
		q.Text = fmt.Sprintf("%s. Learning from them does no better than having no labels, so doubt rests on how each run differs from its peers: "+
			"its AUROC is %v, against a cross-validated %v from learning.", labels, used, q.WithLabels)
	}
	if used.Low <= 0.5 {
		q.Text += " That is not clearly better than chance, which is 0.5."
	}
	return q
}
