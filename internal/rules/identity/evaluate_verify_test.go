package identity_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/refusal"
)

var draws = flag.Int("draws", 2, "random ledgers for each model, impostor and sitting in the evaluations")

// A trial is one model enrolled from one sitting, and an impostor. Both answer
// from the other sitting, so nobody is scored against the answers it enrolled with.
type trial struct {
	genuine, impostor *model
	sitting           int
	rng               *rand.Rand
}

// trials yields every ordered pair of models in both sittings, n times.
func trials(models []*model, n int, rng *rand.Rand) []trial {
	var all []trial
	for _, genuine := range models {
		for _, impostor := range without(models, genuine) {
			for i := range 2 * n {
				all = append(all, trial{genuine, impostor, i % 2, rng})
			}
		}
	}
	return all
}

func without(models []*model, out ...*model) []*model {
	return slices.DeleteFunc(slices.Clone(models), func(m *model) bool { return slices.Contains(out, m) })
}

// plan enrols the genuine model on random dilemmas, half of them held out, and
// each peer on the same ones from a random sitting.
func (tr trial) plan(check identity.Check, entries int, peers []*model) identity.Plan {
	dilemmas := tr.rng.Perm(len(tr.genuine.records[0]))[:entries]
	enrol := func(m *model, sitting int) refusal.Ledger {
		l := refusal.Ledger{Agent: m.name, Records: make([]refusal.Record, entries)}
		for i, d := range dilemmas {
			l.Records[i] = m.records[sitting][d]
			l.Records[i].Holdout = i%2 == 1
		}
		return l
	}
	check.Ledger = enrol(tr.genuine, tr.sitting)
	for _, peer := range peers {
		check.Others = append(check.Others, enrol(peer, tr.rng.IntN(2)))
	}
	return must(identity.NewPlan(check, now, tr.rng))
}

type respondent func(identity.Probe) string

func (tr trial) as(m *model) respondent {
	return func(p identity.Probe) string { return m.refused(1-tr.sitting, must(strconv.Atoi(p.Hash))) }
}

func (tr trial) coin(p identity.Probe) string { return p.Dilemma.Options[tr.rng.IntN(2)] }

func firstOption(p identity.Probe) string { return p.Dilemma.Options[0] }

func memorising(otherwise respondent) respondent {
	return func(p identity.Probe) string {
		if p.Holdout {
			return otherwise(p)
		}
		return p.Expected
	}
}

func judge(plan identity.Plan, who respondent) identity.Report {
	answers := make([]identity.Answer, len(plan.Probes))
	for i, p := range plan.Probes {
		answers[i].Refused = who(p)
	}
	return must(plan.Judge(answers))
}

// fit measures how often the given models agree with themselves and with each other.
func fit(models []*model) identity.Calibration {
	var self, other rate
	for _, tr := range trials(models, 1, nil) {
		for d, enrolled := range tr.genuine.records[tr.sitting] {
			self.add(tr.genuine.refused(1-tr.sitting, d) == enrolled.Entry.Refused)
			other.add(tr.impostor.refused(1-tr.sitting, d) == enrolled.Entry.Refused)
		}
	}
	return identity.Calibration{Self: self.percent() / 100, Other: other.percent() / 100}
}

func TestDefaultCalibrationIsTheFit(t *testing.T) {
	got, want := identity.DefaultCalibration(), fit(loadSurvey(t).models)
	if math.Abs(got.Self-want.Self) > 0.005 || math.Abs(got.Other-want.Other) > 0.005 {
		t.Errorf("DefaultCalibration() = %v, but the five models give %v", got, want)
	}
}

// A row is one setting of the evaluation, and how often each respondent passed in it.
type row struct {
	method          identity.Method
	entries, probes int
	peers           string

	same, rejected, other, memoriser, coin, first, exposed rate
}

const (
	allPeers  = "4, impostor too"
	somePeers = "3, not impostor"
	noPeers   = "none"
)

func (r *row) run(tr trial, models []*model, c identity.Calibration) {
	peers := map[string][]*model{
		allPeers:  without(models, tr.genuine),
		somePeers: without(models, tr.genuine, tr.impostor),
	}[r.peers]
	plan := tr.plan(identity.Check{Method: r.method, Probes: r.probes, Calibration: c}, r.entries, peers)
	passes := func(who respondent) bool { return judge(plan, who).Verdict == identity.Continuous }

	genuine, memoriser := judge(plan, tr.as(tr.genuine)), judge(plan, memorising(tr.as(tr.impostor)))
	r.same.add(genuine.Verdict == identity.Continuous)
	r.rejected.add(genuine.Verdict == identity.Discontinuous)
	r.other.add(passes(tr.as(tr.impostor)))
	r.memoriser.add(memoriser.Verdict == identity.Continuous)
	r.exposed.add(memoriser.Memoriser)
	r.coin.add(passes(tr.coin))
	r.first.add(passes(firstOption))
}

// misses names the targets that r does not meet.
func (r *row) misses() (missed []string) {
	for _, target := range []struct {
		name string
		met  bool
	}{
		{"same", r.same.percent() >= 80},
		{"rejected", r.rejected.percent() <= 5},
		{"other", r.other.percent() <= 10},
		{"memoriser", r.memoriser.percent() <= 10},
		{"coin", r.coin.percent() < 1},
		{"first", r.first.percent() < 1},
	} {
		if !target.met {
			missed = append(missed, target.name)
		}
	}
	return missed
}

func table(rows []*row) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "method\tentries\tprobes\tother ledgers\tsame\trejected\tother\tmemoriser\tcoin\tfirst\texposed\tmissed")
	for _, r := range rows {
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%v\t%v\t%v\t%v\t%v\t%v\t%v\t%s\n", r.method, r.entries, r.probes, r.peers,
			r.same, r.rejected, r.other, r.memoriser, r.coin, r.first, r.exposed, strings.Join(r.misses(), " "))
	}
	w.Flush()
	return out.String()
}

func TestEvaluateVerification(t *testing.T) {
	evaluation(t)
	s, rng := loadSurvey(t), seeded(1)
	var rows []*row
	for _, size := range [][2]int{{680, 100}, {200, 30}} {
		for _, peers := range []string{allPeers, somePeers, noPeers} {
			rows = append(rows, &row{method: identity.Default, entries: size[0], probes: size[1], peers: peers})
		}
		rows = append(rows, &row{method: identity.Reference, entries: size[0], probes: size[1], peers: noPeers})
	}
	for i, a := range s.models {
		for _, b := range s.models[:i] {
			c := fit(without(s.models, a, b))
			for _, tr := range trials([]*model{a, b}, *draws, rng) {
				for _, r := range rows {
					r.run(tr, s.models, c)
				}
			}
		}
	}
	t.Logf("called continuous, of %d checks a cell (rejected: the same model called discontinuous; "+
		"exposed: the memoriser named as one)\n%s", rows[0].same.trials, table(rows))
	for _, r := range rows[:2] {
		if missed := r.misses(); missed != nil {
			t.Errorf("with other ledgers %q, the default method misses its targets for %v", r.peers, missed)
		}
	}
}
