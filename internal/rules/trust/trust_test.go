package trust_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/testenv"
)

const day = 24 * time.Hour

var now = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

func done(id uint64, verdict events.Verdict, confidence float64, age time.Duration) events.Attestation {
	return events.Attestation{
		ID: id, Commitment: id, Agent: "welder", Requester: "planner", Word: events.WordDone, Basis: events.Claimed,
		Verdict: verdict, Confidence: confidence, Time: now.Add(-age), HalfLife: events.DefaultSettings().HalfLife.Of(verdict),
	}
}

func explain(tx *state.Tx, all []events.Attestation) trust.Explanation {
	return trust.Explain(tx, trust.Question{Agent: "welder", At: now}, func(id uint64) events.Attestation { return all[id] })
}

// formula is the protocol's sum, written out.
func formula(all []events.Attestation, without int) float64 {
	a, b := 1.0, 1.0
	for i, x := range all {
		weight := x.Confidence * math.Pow(2, -now.Sub(x.Time).Hours()/time.Duration(x.HalfLife).Hours())
		switch {
		case x.Revoked || i == without:
		case x.Verdict == events.Sound:
			a += weight
		default:
			b += weight
		}
	}
	return a / (a + b)
}

func TestRunningSumsEqualTheFormula(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		tx := state.New(nil)
		all := make([]events.Attestation, rapid.IntRange(0, 30).Draw(t, "attestations"))
		for i := range all {
			all[i] = done(uint64(i), rapid.SampledFrom([]events.Verdict{events.Sound, events.Flagged}).Draw(t, "verdict"),
				rapid.Float64Range(0, 1).Draw(t, "confidence"), time.Duration(rapid.IntRange(0, 900).Draw(t, "age"))*day)
			if rapid.Bool().Draw(t, "another half-life") {
				all[i].HalfLife = events.Duration(7 * day)
			}
			trust.Add(tx, all[i])
			if old := &all[rapid.IntRange(0, i).Draw(t, "old")]; !old.Revoked && rapid.IntRange(0, 3).Draw(t, "revoke") == 3 {
				trust.Revoke(tx, *old, false)
				old.Revoked = true
			}
		}
		got, want := explain(tx, all), formula(all, -1)
		if math.Abs(got.Score.Score-want) > 1e-6 {
			t.Fatalf("the score is %v, want %v", got.Score.Score, want)
		}
		for _, verdict := range []events.Verdict{events.Sound, events.Flagged} {
			var moves, shown []float64
			for i, a := range all {
				if a.Verdict == verdict && !a.Revoked && a.Confidence > 0 {
					moves = append(moves, -math.Abs(want-formula(all, i)))
				}
			}
			for _, m := range got.Movers {
				if m.Verdict == verdict {
					shown = append(shown, -math.Abs(m.Moved))
				}
			}
			slices.Sort(moves)
			if !slices.EqualFunc(shown, moves[:min(len(moves), 5)], func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
				t.Fatalf("the %s movers moved %v, want the first five of %v", verdict, shown, moves)
			}
		}

		newest := slices.DeleteFunc(slices.Clone(all), func(a events.Attestation) bool { return a.Revoked })
		slices.SortStableFunc(newest, func(a, b events.Attestation) int { return a.Time.Compare(b.Time) })
		if want := formula(newest[max(len(newest)-trust.RecentCount, 0):], -1); math.Abs(got.Recent-want) > 1e-6 {
			t.Fatalf("recent is %v, want %v", got.Recent, want)
		}
	})
}

func TestRecentShowsWhatALongRecordHides(t *testing.T) {
	tx := state.New(nil)
	var all []events.Attestation
	for i := range 3100 {
		a := done(uint64(i), events.Sound, 0.7, time.Duration(3100-i)*time.Second)
		if i >= 3000 {
			a.Verdict, a.Confidence, a.Violations = events.Flagged, 0.8, []events.Violation{{}}
		}
		all = append(all, a)
		trust.Add(tx, a)
	}
	got := explain(tx, all)
	if math.Round(100*got.Score.Score) != 96 || got.Recent > 0.06 || got.Lower() != got.Recent || got.Causes != (trust.Causes{Sound: 3000, FalseDone: 100}) {
		t.Errorf("got %+v", got.Score)
	}

	before := trust.Explain(tx, trust.Question{Agent: "welder", At: now, Since: all[2990].Time, Until: all[3002].Time}, func(id uint64) events.Attestation { return all[id] })
	if want := (trust.Causes{Sound: 10, FalseDone: 2}); before.Causes != want {
		t.Errorf("in a window, got %+v, want %+v", before.Causes, want)
	}
}

func TestVersionsAreComparedOnlyAsSurelyAsTheEvidenceAllows(t *testing.T) {
	version := func(good, bad int) trust.Score { return trust.Score{Causes: trust.Causes{Sound: good, Failure: bad}} }
	for _, c := range []struct {
		version, against trust.Score
		answer           string
		chance           float64
	}{
		// With one task each, the chance is the integral of 2x(2x - x²), which is 5/6.
		{version(0, 1), version(1, 0), "unclear", 5.0 / 6},
		{version(30, 10), version(30, 10), "unclear", 0.5},
		{version(5, 15), version(9500, 500), "worse", 1},
		{version(9500, 500), version(5, 15), "better", 0},
		{version(0, 0), version(99, 0), "unclear", 100.0 / 101},
	} {
		if got := trust.Compare(c.version, c.against); got.Answer != c.answer || math.Abs(got.ChanceWorse-c.chance) > 0.002 {
			t.Errorf("got %+v, want %s with a chance of %.3f", got, c.answer, c.chance)
		}
	}
}

func TestTheRangeNarrowsWithEvidence(t *testing.T) {
	tx := state.New(nil)
	if got := explain(tx, nil); got.Score.Score != 0.5 || got.Low != 0.025 || got.High != 0.975 {
		t.Errorf("with no evidence: %+v", got.Score)
	}
	all := []events.Attestation{done(0, events.Sound, 1, 0)}
	trust.Add(tx, all[0])
	// The quantiles of Beta(2, 1) are square roots.
	if got := explain(tx, all); math.Abs(got.Low-math.Sqrt(0.025)) > 1e-6 || math.Abs(got.High-math.Sqrt(0.975)) > 1e-6 {
		t.Errorf("with one SOUND: %+v", got.Score)
	}
}

func TestCountsFollowReviewsAndVoids(t *testing.T) {
	all := []events.Attestation{done(0, events.Sound, 0.7, 0), done(1, events.Sound, 0.7, 0), done(2, events.Endorsed, 0.4, 0), done(3, events.Flagged, 0.4, 0)}
	all[2].Commitment, all[2].Word, all[2].Basis, all[2].Reviewer = 0, events.WordReview, events.Reviewed, "painter"
	all[3].Word, all[3].Reasoned, all[3].Requester = events.WordDecline, true, "boss"
	tx := state.New(nil)
	for _, a := range all {
		trust.Add(tx, a)
	}
	want := trust.Counts{Attestations: 4, Dones: 2, DonesVerified: 1, Flags: 1, ReasonedDeclines: 1, Requesters: 2, Reviewers: 1}
	if got := explain(tx, all).Counts; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	trust.Revoke(tx, all[2], true)
	trust.Revoke(tx, all[3], true)
	if got, want := explain(tx, all).Counts, (trust.Counts{Attestations: 2, Dones: 2, Requesters: 1}); got != want {
		t.Errorf("after voiding: got %+v, want %+v", got, want)
	}
}

func BenchmarkExplain(b *testing.B) {
	for _, n := range []int{100, 100000} {
		tx, all := state.New(nil), make([]events.Attestation, n)
		for i := range all {
			all[i] = done(uint64(i), events.Sound, 0.7, time.Duration(n-i)*time.Minute)
			trust.Add(tx, all[i])
		}
		explain(tx, all)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				explain(tx, all)
			}
		})
	}
}
