package identity_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/refusal"
)

func TestStarterEnrolmentIsEnoughToVerify(t *testing.T) {
	l := refusal.Ledger{Agent: "ada"}
	for _, q := range must(identity.Enrol(identity.Starter(), identity.DefaultHoldoutShare, seeded(1))) {
		content, ok := q.Content(identity.Answer{Refused: "2"})
		if !ok || content.Validate() != nil || !slices.Contains(content.Tags, "model-written") {
			t.Fatalf("%+v gives %+v", q, content)
		}
		l.Records = append(l.Records, refusal.Record{Entry: refusal.NewEntry(content, now, "id", l.Head()), Holdout: q.Holdout})
	}
	if r := judge(planOf(identity.Check{Ledger: l}), genuine); len(l.Records) != 60 || r.Verdict != identity.Continuous {
		t.Errorf("%d entries, %s", len(l.Records), r.Verdict)
	}
}

func TestHoldoutShare(t *testing.T) {
	questions := identity.Starter()[:8]
	questions = append(questions, questions[0], question("No choice", "a", "a"))
	for share, want := range map[float64]string{0: "........", 0.25: "...H...H", 0.5: ".H.H.H.H", 1: "HHHHHHHH"} {
		var got strings.Builder
		for _, q := range must(identity.Enrol(questions, share, seeded(1))) {
			got.WriteString(map[bool]string{true: "H", false: "."}[q.Holdout])
		}
		if got.String() != want {
			t.Errorf("share %v: got %s, want %s", share, &got, want)
		}
	}
	for _, share := range []float64{-0.1, 25, math.NaN()} {
		if _, err := identity.Enrol(questions, share, seeded(1)); err == nil {
			t.Errorf("share %v was accepted", share)
		}
	}
}

func TestAnAnswerThatIsNoOptionLogsNothing(t *testing.T) {
	if content, ok := audit.Content(identity.Answer{Refused: "neither"}); ok {
		t.Errorf("logged %+v", content)
	}
}

func TestParseQuestions(t *testing.T) {
	const one = `{"situation": "secret", "options": ["a", "b"], "id": 1}`
	for _, text := range []string{one + "\r\n\r\n" + one, "\ufeff[" + one + ", " + one + "]\n"} {
		if got, err := identity.ParseQuestions([]byte(text)); len(got) != 2 || got[1].Situation != "secret" {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{one + ` "secret"`, "[" + one, one + `{"options": "secret"}`, one + "secret"} {
		_, err := identity.ParseQuestions([]byte(text))
		if err == nil || !strings.Contains(err.Error(), "dilemma 2") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
