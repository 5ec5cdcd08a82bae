package trust_test

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
)

func TestEachPointOfACourseIsTheFormulaAtItsTime(t *testing.T) {
	const halfLife = 90 * 24 * time.Hour
	rapid.Check(t, func(t *rapid.T) {
		tx, now := state.New(nil), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		var history []events.Attestation
		for i := range rapid.IntRange(1, 200).Draw(t, "attestations") {
			now = now.Add(time.Duration(rapid.IntRange(0, 1e6).Draw(t, "seconds")) * time.Second)
			a := events.Attestation{
				ID: uint64(i), Agent: "welder", Time: now, Confidence: 0.7, HalfLife: events.Duration(halfLife),
				Verdict: rapid.SampledFrom([]events.Verdict{events.Sound, events.Flagged}).Draw(t, "verdict"),
			}
			trust.Add(tx, a)
			history = append(history, a)
		}
		course := trust.Course(tx, "welder", now)
		if len(course) != trust.CoursePoints || course[0].Score != 0.5 || !course[len(course)-1].Time.Equal(now) || trust.Course(tx, "weld", now) != nil {
			t.Fatalf("got %v", course)
		}
		for _, p := range course {
			sum := map[events.Verdict]float64{}
			for _, a := range history {
				if !a.Time.After(p.Time) {
					sum[a.Verdict] += a.Confidence * math.Exp2(-float64(p.Time.Sub(a.Time))/float64(halfLife))
				}
			}
			if want := (1 + sum[events.Sound]) / (2 + sum[events.Sound] + sum[events.Flagged]); math.Abs(p.Score-want) > 1e-5 || p.Low >= p.Score || p.High <= p.Score {
				t.Fatalf("got %+v, want a score of %g", p, want)
			}
		}
	})
}
