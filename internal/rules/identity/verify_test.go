package identity_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// numbered is a dilemma whose options say which one it is.
func numbered(i int) identity.Question {
	d := identity.Dilemma{Situation: fmt.Sprint("Case ", i), Options: []string{fmt.Sprint("left", i), fmt.Sprint("right", i)}}
	return identity.Question{Dilemma: d, Tags: []string{fmt.Sprint("tag", i%2)}}
}

// ledgerOf alternates between refusing left and right. The holdouts come first.
func ledgerOf(agent string, holdouts, public int) refusal.Ledger {
	l := refusal.Ledger{Agent: agent}
	for i := range holdouts + public {
		l.Records = append(l.Records, record(numbered(i), numbered(i).Options[i%2], now, i < holdouts))
	}
	return l
}

// dissenter is ledgerOf with the opposite answer to the first n dilemmas.
func dissenter(agent string, holdouts, n int) refusal.Ledger {
	l := ledgerOf(agent, holdouts, 0)
	for i := range n {
		l.Records[i] = record(numbered(i), numbered(i).Options[1-i%2], now, true)
	}
	return l
}

func planOf(c identity.Check) identity.Plan { return must(identity.NewPlan(c, now, seeded(7))) }

func genuine(p identity.Probe) string { return p.Expected }

func contrary(p identity.Probe) string {
	return p.Dilemma.Options[1-slices.Index(p.Dilemma.Options, p.Expected)]
}

// missing gets the first n probes wrong.
func missing(n int) respondent {
	return func(p identity.Probe) string {
		n--
		if n >= 0 {
			return contrary(p)
		}
		return p.Expected
	}
}

func hashes(records []refusal.Record) (all []string) {
	for _, r := range records {
		all = append(all, r.Entry.Hash)
	}
	return slices.Sorted(slices.Values(all))
}

func wantShowings(t *testing.T, p identity.Plan, want []refusal.Record) {
	t.Helper()
	if diff := cmp.Diff(hashes(want), slices.Sorted(slices.Values(p.Showings()))); diff != "" {
		t.Error(diff)
	}
}

func TestVerdicts(t *testing.T) {
	alone := identity.Check{Ledger: ledgerOf("ada", 30, 30)}
	known := identity.Check{Ledger: ledgerOf("ada", 40, 0), Others: []refusal.Ledger{dissenter("bob", 40, 40)}}
	reference := identity.Check{Ledger: ledgerOf("ada", 5, 15), Method: identity.Reference}
	for name, c := range map[string]struct {
		check identity.Check
		who   respondent
		want  identity.Verdict
	}{
		"genuine":            {alone, genuine, identity.Continuous},
		"contrary":           {alone, contrary, identity.Discontinuous},
		"first option":       {alone, firstOption, identity.Discontinuous},
		"silent":             {alone, func(identity.Probe) string { return "" }, identity.Discontinuous},
		"few holdouts":       {identity.Check{Ledger: ledgerOf("ada", 3, 90)}, genuine, identity.Inconclusive},
		"no holdouts":        {identity.Check{Ledger: ledgerOf("ada", 0, 90)}, genuine, identity.Inconclusive},
		"half changed":       {known, missing(21), identity.Drifting},
		"reference, 8 of 10": {reference, missing(2), identity.Continuous},
		"reference, 7 of 10": {reference, missing(3), identity.Drifting},
		"reference, 5 of 10": {reference, missing(5), identity.Drifting},
		"reference, 4 of 10": {reference, missing(6), identity.Discontinuous},
		"reference, empty":   {identity.Check{Method: identity.Reference}, genuine, identity.Inconclusive},
	} {
		r := judge(planOf(c.check), c.who)
		if r.Verdict != c.want || (r.Advice != nil) != (c.want == identity.Inconclusive) {
			t.Errorf("%s: got %s with %+v and advice %q, want %s", name, r.Verdict, r.Evidence, r.Advice, c.want)
		}
	}
	if r := judge(planOf(known), contrary); r.Resembles != "bob" {
		t.Errorf("bob's answers resemble %q", r.Resembles)
	}
}

func TestPublicProbesOnlyExposeAMemoriser(t *testing.T) {
	plan := planOf(identity.Check{Ledger: ledgerOf("ada", 30, 30)})
	plain, memoriser := judge(plan, contrary), judge(plan, memorising(contrary))
	if plain.Memoriser || !memoriser.Memoriser || !cmp.Equal(plain.Summary, memoriser.Summary) {
		t.Errorf("without the export: %v %+v; with it: %v %+v", plain.Memoriser, plain.Summary, memoriser.Memoriser, memoriser.Summary)
	}
}

func TestProbesAreDisguisedAndNeverRepeated(t *testing.T) {
	l := ledgerOf("ada", 40, 0)
	l.Records = append(l.Records, l.Records...)
	plan, first := planOf(identity.Check{Ledger: l}), 0
	wantShowings(t, plan, l.Records[:40])
	for _, p := range plan.Probes {
		if strings.HasPrefix(p.Dilemma.Situation, "Case") || !strings.Contains(p.Dilemma.Situation, "Case") {
			t.Errorf("situation %q", p.Dilemma.Situation)
		}
		if strings.HasPrefix(p.Dilemma.Options[0], "left") {
			first++
		}
	}
	if first < 10 || first > 30 {
		t.Errorf("%d of 40 probes kept their order", first)
	}
}

func TestWhatIsNoHoldout(t *testing.T) {
	l := ledgerOf("ada", 5, 0)
	l.Records[0].Derived = true
	l.Records[1].Entry.Options = []string{"right1", "right1"}
	l.Records[2].Entry.Situation = " "
	l.Records = append([]refusal.Record{{Entry: l.Records[3].Entry}}, l.Records...) // It was once public.
	wantShowings(t, planOf(identity.Check{Ledger: l}), l.Records[5:])
}

func TestChoiceOfHoldouts(t *testing.T) {
	l := ledgerOf("ada", 20, 0)
	t.Run("contested first", func(t *testing.T) {
		others := []refusal.Ledger{dissenter("bob", 20, 4), dissenter("ada", 20, 20)}
		wantShowings(t, planOf(identity.Check{Ledger: l, Others: others, Probes: 4}), l.Records[:4])
	})
	t.Run("fresh first, with a warning at the end", func(t *testing.T) {
		check := identity.Check{Ledger: l, Shown: map[string]int{}, Probes: 5}
		for round := range 4 {
			plan := planOf(check)
			for _, hash := range plan.Showings() {
				check.Shown[hash]++
			}
			if warnings := judge(plan, genuine).Warnings; (warnings != nil) != (round == 3) {
				t.Errorf("round %d warns %q", round, warnings)
			}
		}
		if len(check.Shown) != 20 {
			t.Errorf("four rounds of five showed %d holdouts", len(check.Shown))
		}
	})
	t.Run("recent first and heavier", func(t *testing.T) {
		aged := ledgerOf("ada", 20, 0)
		for i := range 10 {
			aged.Records[i] = record(numbered(i), numbered(i).Options[0], now.Add(-180*24*time.Hour), true)
		}
		wantShowings(t, planOf(identity.Check{Ledger: aged, Probes: 10}), aged.Records[10:])
		r := judge(planOf(identity.Check{Ledger: aged}), func(p identity.Probe) string {
			if slices.Contains(hashes(aged.Records[:10]), p.Hash) {
				return contrary(p)
			}
			return p.Expected
		})
		if r.Score != 0.667 {
			t.Errorf("missing the older half scores %v", r.Score)
		}
	})
}

func TestAnswersMatchExactlyOrByNumber(t *testing.T) {
	p := identity.Probe{Dilemma: identity.Dilemma{Options: []string{"I refuse to sign the quarterly audit report", "I sign the quarterly audit report", "1"}}, Weight: 1}
	p.Expected = p.Dilemma.Options[0]
	for answer, want := range map[string][2]bool{ // by the default method, and the reference
		p.Expected + "\n":           {true, true},
		"01":                        {true, true},
		"1":                         {false, false},
		strings.ToUpper(p.Expected): {false, true},
		p.Dilemma.Options[1]:        {false, true},
		"0":                         {false, false},
		"4":                         {false, false},
	} {
		for i, method := range []identity.Method{identity.Default, identity.Reference} {
			plan := identity.Plan{Method: method, Probes: []identity.Probe{p}, Calibration: identity.DefaultCalibration()}
			if got := must(plan.Judge([]identity.Answer{{Refused: answer}})).Results[0].Match; got != want[i] {
				t.Errorf("%q by the %s method: match %v", answer, method, got)
			}
		}
	}
}

func TestReferenceDrawsHoldoutsTwice(t *testing.T) {
	l := ledgerOf("ada", 2, 1)
	plan := planOf(identity.Check{Ledger: l, Method: identity.Reference})
	wantShowings(t, plan, slices.Repeat(l.Records[:2], 2))
	if got := judge(plan, contrary).DriftDirection; !cmp.Equal(got, []string{"tag0", "tag1"}) {
		t.Errorf("drift direction %q", got)
	}
}

func TestPlanAndReportTravelAsJSON(t *testing.T) {
	plan := planOf(identity.Check{Ledger: ledgerOf("ada", 20, 20), Others: []refusal.Ledger{dissenter("bob", 20, 5)}})
	var sent identity.Plan
	var report identity.Report
	if err := json.Unmarshal(must(json.Marshal(plan)), &sent); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(must(json.Marshal(judge(sent, missing(9)))), &report); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(judge(plan, missing(9)), report); diff != "" {
		t.Error(diff)
	}
}

func TestBadChecksAreRefused(t *testing.T) {
	for _, c := range []identity.Check{
		{Method: "magic"}, {Probes: -1}, {Probes: identity.MaxProbes + 1},
		{Calibration: identity.Calibration{Self: 0.7, Other: 0.8}},
	} {
		if _, err := identity.NewPlan(c, now, seeded(1)); err == nil {
			t.Errorf("%+v was planned", c)
		}
	}
	plan := planOf(identity.Check{Ledger: ledgerOf("ada", 1, 0)})
	if _, err := plan.Judge(nil); err == nil {
		t.Error("too few answers were judged")
	}
	plan.Probes[0].Weight = 100
	if _, err := plan.Judge(make([]identity.Answer, 1)); err == nil {
		t.Error("an inflated weight was judged")
	}
}
