package pipeline_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/state"
)

// Replay recomputes old history, so these facts, which the first release
// produced, hold to the byte. If one differs, the code is wrong: a change to the
// rules needs a new version.
//
// Each file is one partition of a new system with no upgrade. Below each input
// are the facts that follow from it, before a runner gives them an id and a source:
//
//	STREAM TIME SUBJECT BODY
//		STAGE FACT
func TestRules1AreFrozen(t *testing.T) {
	paths, err := filepath.Glob("testdata/rules-1/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no vectors: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			system := newGoldenSystem()
			for _, step := range readGoldenSteps(t, path) {
				got, err := system.feed(t.Context(), step)
				if err != nil {
					t.Fatalf("%s:%d: %v", path, step.line, err)
				}
				if diff := cmp.Diff(step.want, got); diff != "" {
					t.Fatalf("%s:%d (-released +now):\n%s", path, step.line, diff)
				}
			}
		})
	}
}

type goldenStep struct {
	line   int
	stream string
	record bus.Record
	want   map[string][]string // Encoded facts, by stage.
}

func readGoldenSteps(t *testing.T, path string) (steps []goldenStep) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		switch field := strings.SplitN(line, " ", 4); {
		case line == "" || line[0] == '#':
		case line[0] == '\t' && steps != nil:
			stage, fact, _ := strings.Cut(line[1:], " ")
			want := steps[len(steps)-1].want
			want[stage] = append(want[stage], fact)
		case len(field) == 4:
			stored, err := time.Parse(time.RFC3339, field[1])
			if err != nil {
				t.Fatalf("%s:%d: %v", path, i+1, err)
			}
			record := bus.Record{Time: stored, Subject: field[2], Data: []byte(field[3])}
			steps = append(steps, goldenStep{line: i + 1, stream: field[0], record: record, want: map[string][]string{}})
		default:
			t.Fatalf("%s:%d is neither an input nor a fact", path, i+1)
		}
	}
	return steps
}

// A goldenSystem runs the stages, and is the record that they ask.
type goldenSystem struct {
	pipeline.Tracked
	local     pipeline.Local // Its Seq counts REFUSALS alone.
	messages  []bus.Record
	artefacts map[string]string
}

func newGoldenSystem() *goldenSystem {
	states := pipeline.States{}
	for _, stage := range pipeline.Stages {
		states[stage.Service] = state.New(nil)
	}
	s := &goldenSystem{Tracked: pipeline.Tracked{Reader: states.Reader(time.Time{})}, artefacts: map[string]string{}}
	s.local = pipeline.Local{States: states, Env: pipeline.Env{Record: s}, Seq: 1} // The first record is the salt.
	return s
}

func (s *goldenSystem) feed(ctx context.Context, step goldenStep) (map[string][]string, error) {
	got := map[string][]string{}
	s.local.Passed = func(stage *pipeline.Stage, f events.Fact) error {
		if a, ok := f.Body.(events.StoredArtefact); ok {
			s.artefacts[a.Name] = a.SHA256
		}
		text, err := f.Encode()
		got[stage.Name] = append(got[stage.Name], string(text))
		return err
	}
	in := pipeline.Input{Time: step.record.Time, Stored: step.record}
	if step.stream == events.StreamRefusals {
		s.local.Seq++
		in.Seq = s.local.Seq
		return got, s.local.Feed(ctx, pipeline.Ledger, in)
	}
	s.messages = append(s.messages, step.record)
	in.Seq = uint64(len(s.messages))
	return got, s.local.Feed(ctx, pipeline.Tracker, in)
}

func (s *goldenSystem) Message(_ context.Context, seq uint64) (events.Message, error) {
	m, _, err := s.messages[seq-1].Decode(events.Rules1)
	if err != nil || m == nil {
		return events.Message{}, judge.ErrErased
	}
	return *m, nil
}

func (s *goldenSystem) Artefact(_ context.Context, name string, _ uint64) (string, error) {
	return s.artefacts[name], nil
}

func (s *goldenSystem) EntryID(_ context.Context, seq uint64) (string, error) {
	return ledger.EntryID([]byte("the salt of the golden vectors"), seq), nil
}
