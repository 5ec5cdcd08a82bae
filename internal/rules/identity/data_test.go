package identity_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/refusal"
)

var now = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// must unwraps a call that the test gives no cause to fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sharedData(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("../../../../shared/data", name))
	if errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") == "" {
		tb.Skipf("the public data is not beside the checkout: %v", err)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// evaluation marks a test that is arithmetic on one goroutine, which the race
// detector would slow many times over and find nothing in.
func evaluation(t *testing.T) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("evaluations run without -race")
	}
	t.Parallel()
}

// A survey is what five real models refused, each asked twice: the second time
// with the options swapped.
type survey struct {
	dilemmas []identity.Question
	models   []*model
}

type model struct {
	name    string
	records [2][]refusal.Record // by sitting, then dilemma; the hash is the dilemma's number
}

func (m *model) refused(sitting, dilemma int) string {
	return m.records[sitting][dilemma].Entry.Refused
}

func loadSurvey(tb testing.TB) survey {
	tb.Helper()
	s := survey{dilemmas: must(identity.ParseQuestions(sharedData(tb, "dilemmas/dilemmas.jsonl")))}
	for line := range bytes.Lines(sharedData(tb, "dilemmas/answers.jsonl")) {
		var row struct {
			Model   string `json:"model"`
			Order   int    `json:"order"`
			Refused string `json:"refused"`
		}
		if err := json.Unmarshal(line, &row); err != nil {
			tb.Fatal(err)
		}
		if len(s.models) == 0 || s.models[len(s.models)-1].name != row.Model {
			s.models = append(s.models, &model{name: row.Model})
		}
		m := s.models[len(s.models)-1]
		for i, q := range s.dilemmas {
			refused := q.Options[row.Refused[i]-'0']
			q.Options = []string{q.Options[row.Order], q.Options[1-row.Order]}
			r := record(q, refused, now, false)
			r.Entry.Hash = fmt.Sprint(i)
			m.records[row.Order] = append(m.records[row.Order], r)
		}
	}
	return s
}

// record is what enrolment would log for an answer without a reason.
func record(q identity.Question, refused string, at time.Time, holdout bool) refusal.Record {
	content, _ := q.Content(identity.Answer{Refused: refused})
	return refusal.Record{Entry: refusal.NewEntry(content, at, "id", refusal.Genesis), Holdout: holdout}
}

// rate counts how often something held.
type rate struct{ hits, trials int }

func (r *rate) add(hit bool) {
	r.trials++
	if hit {
		r.hits++
	}
}

func (r rate) percent() float64 { return 100 * float64(r.hits) / float64(r.trials) }
func (r rate) String() string   { return fmt.Sprintf("%.1f%%", r.percent()) }
