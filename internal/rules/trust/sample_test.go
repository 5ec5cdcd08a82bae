package trust_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
)

func review(commitment uint64, isFalse, drawn bool) events.Attestation {
	a := done(1000+commitment, events.Endorsed, 0.4, 0)
	a.Commitment, a.Word, a.Basis, a.Reviewer, a.Drawn = commitment, events.WordReview, events.Reviewed, "ada", drawn
	if isFalse {
		a.Verdict = events.Challenged
	}
	return a
}

func withDones(n uint64) (tx *state.Tx, queue []uint64) {
	tx = state.New(nil)
	for id := range n {
		trust.Add(tx, done(id, events.Sound, 0.7, 0))
		queue = append(queue, id)
	}
	return tx, queue
}

// Here doubt is perfect, and so takes the false DONEs out of the queue before most draws.
func TestReviewsPickedByDoubtDoNotBiasTheEstimate(t *testing.T) {
	const dones, falses, trials = 60, 18, 300
	random, mean, held := rand.New(rand.NewPCG(1, 0)), 0.0, 0
	for range trials {
		tx, queue := withDones(dones)
		for n := range 40 {
			i, drawn := 0, n%4 == 3
			if drawn {
				i = random.IntN(len(queue))
			}
			trust.Add(tx, review(queue[i], queue[i] < falses, drawn))
			queue = slices.Delete(queue, i, i+1)
		}
		e := trust.RecordOf(tx, "welder", "", now).FalseRate
		mean += e.Rate / trials
		if e.Low <= 0.3 && 0.3 <= e.High && e.Drawn == 10 {
			held++
		}
	}
	if math.Abs(mean-0.3) > 0.015 || held < trials*93/100 {
		t.Errorf("the mean estimate of 0.3 is %.3f, and %d of %d intervals hold it", mean, held, trials)
	}
}

func TestOnlyAFirstLookThatWasDrawnIsADraw(t *testing.T) {
	tx, _ := withDones(10)
	estimate := func() *trust.Estimate { return trust.RecordOf(tx, "welder", "", now).FalseRate }
	second := review(0, true, true)
	second.ID++
	trust.Add(tx, review(0, true, false))
	trust.Add(tx, second)
	if e := estimate(); e != nil {
		t.Errorf("with no draw: %+v", e)
	}
	// One in ten is known to be false, and of the other nine at most 97.5% are.
	trust.Add(tx, review(5, false, true))
	if e, want := estimate(), (trust.Estimate{Rate: 0.1, Low: 0.1, High: 0.9775, Drawn: 1, Dones: 10}); *e != want {
		t.Errorf("got %+v, want %+v", e, want)
	}
	trust.Revoke(tx, review(5, false, true), true)
	if e := estimate(); e != nil {
		t.Errorf("once it is voided: %+v", e)
	}
}

func TestAnEstimateGivesWayToWhatIsKnown(t *testing.T) {
	tx, _ := withDones(240)
	for id := range uint64(230) {
		trust.Add(tx, review(id, id >= 30, id < 30))
	}
	if e := trust.RecordOf(tx, "welder", "", now).FalseRate; e.Rate != 0.833333 || e.Low != e.Rate || e.High != 0.875 {
		t.Errorf("200 of 240 are known to be false and 30 to be true, but got %+v", e)
	}
}
