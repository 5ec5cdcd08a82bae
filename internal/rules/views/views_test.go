package views_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
)

var (
	epoch = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	job   = events.Ref{Channel: "shop", CorrelationID: "j"}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// entryIDs is all of the record that these conversations need.
type entryIDs struct{ pipeline.Record }

func (entryIDs) EntryID(_ context.Context, seq uint64) (string, error) { return fmt.Sprint(seq), nil }

// local returns a reader of two requests under one id, in which each service has a finding.
func local(t *testing.T) views.Reader {
	t.Helper()
	states := pipeline.States{}
	for _, service := range views.Services {
		states[service] = state.New(nil)
	}
	stages := pipeline.Local{States: states, Env: pipeline.Env{Record: entryIDs{}}, Passed: func(*pipeline.Stage, events.Fact) error { return nil }}
	feed := func(stage *pipeline.Stage, in pipeline.Input) {
		stages.Seq++
		in.Seq, in.Time = stages.Seq, epoch.Add(time.Duration(stages.Seq)*time.Second)
		if err := stages.Feed(t.Context(), stage, in); err != nil {
			t.Fatal(err)
		}
	}
	for _, correlationID := range []string{"a", "b"} {
		feed(pipeline.Ledger, pipeline.Input{Message: &events.Message{
			ID: "r", Word: events.WordRefusal, Sender: "bob", Channel: "yard", CorrelationID: correlationID,
			Refusal: &events.Refusal{Situation: "s", Options: []string{"a", "b"}, Refused: "a", Reason: "r"},
		}})
	}
	for i, word := range []events.Word{events.WordCommand, events.WordResponse, events.WordCommand, events.WordDone, events.WordDone} {
		m := events.Message{ID: fmt.Sprint(i), Word: word, Sender: "bob", Channel: job.Channel, CorrelationID: job.CorrelationID}
		if word == events.WordCommand {
			m.Sender = "ann"
		}
		feed(pipeline.Tracker, pipeline.Input{Message: &m})
	}
	feed(pipeline.Tracker, pipeline.Input{Fact: events.Fact{Body: events.Amendment{Channel: job.Channel, Reason: "known", Acknowledge: []string{"wrong_word-3"}}}})
	r := states.Reader(epoch.Add(time.Minute))
	r.Texts = numbered{}
	return r
}

// numbered gives each message its sequence for its text.
type numbered struct{ views.Texts }

func (numbered) Message(_ context.Context, seq uint64) (events.Received, error) {
	return events.Received{Message: events.Message{Content: fmt.Sprint("text ", seq)}}, nil
}

// remote returns a reader that reaches the same state through the handlers, and notes whom it asks.
func remote(r views.Reader, asked *[]string) views.Reader {
	return views.Reader{Texts: r.Texts, Remote: func(_ context.Context, service, name string, request, answer any) error {
		*asked = append(*asked, service)
		read, _, err := views.Handlers[service][name](must(json.Marshal(request)))
		if err != nil {
			return err
		}
		return json.Unmarshal(must(json.Marshal(read(r.Local[service]))), answer)
	}}
}

func kinds(findings []events.Finding) (kinds []string) {
	for _, f := range findings {
		kinds = append(kinds, string(f.Kind))
	}
	return kinds
}

func TestFindingsOfEveryServiceComeInOneOrder(t *testing.T) {
	r := local(t)
	for _, c := range []struct {
		state      string
		omit, want []string
	}{
		{"", nil, []string{"id_reused", "wrong_word", "already_closed"}},
		{views.Acknowledged, nil, []string{"wrong_word"}},
		{views.Unacknowledged, nil, []string{"id_reused", "already_closed"}},
		{"", []string{views.Attestor}, []string{"id_reused", "already_closed"}},
	} {
		r.Omit = c.omit
		got := kinds(must(r.Findings(t.Context(), listing.Filter{State: c.state})).Rows)
		if !slices.Equal(got, c.want) {
			t.Errorf("in the state %q without %q: got %q, want %q", c.state, c.omit, got, c.want)
		}
	}
}

func TestTotalsCountBothStreams(t *testing.T) {
	want := listing.Totals{Counts: listing.Counts{Messages: 6, Duplicates: 1, Commitments: 2, Clock: epoch.Add(time.Minute), Spoken: epoch.Add(7 * time.Second)}}
	if diff := cmp.Diff(want, must(local(t).Totals(t.Context()))); diff != "" {
		t.Error(diff)
	}
}

func TestATraceKeepsTheUsesOfAnIDApart(t *testing.T) {
	var got []string
	for _, task := range must(local(t).Trace(t.Context(), job)) {
		parts := []string{task.Steps[0].Content, fmt.Sprint(kinds(task.Findings))}
		for _, a := range task.Attestations {
			parts = append(parts, string(a.Verdict))
		}
		got = append(got, strings.Join(parts, " "))
	}
	slices.Sort(got)
	if diff := cmp.Diff([]string{"text 3 [wrong_word] FLAGGED", "text 5 [already_closed] SOUND"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestServicesAnswerAsLocalStateDoes(t *testing.T) {
	answers := func(r views.Reader) []any {
		ctx := t.Context()
		return []any{
			must(r.Totals(ctx)), must(r.Findings(ctx, listing.Filter{})), must(r.Trace(ctx, job)),
			must(r.Explain(ctx, trust.Question{Agent: "bob"})), must(r.Ledger(ctx, "bob")).ExportFull(),
		}
	}
	r := local(t)
	if diff := cmp.Diff(answers(r), answers(remote(r, new([]string))), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestALaterStageIsAskedOnlyOnceTheTrackerHasAnswered(t *testing.T) {
	var asked []string
	r := remote(local(t), &asked)
	must(r.Heads(t.Context(), listing.Filter{}))
	if want := []string{views.Ingest, views.Verifier}; !slices.Equal(asked, want) {
		t.Errorf("it asked %q, want %q", asked, want)
	}

	down := errors.New("ingest is down")
	r.Remote = func(_ context.Context, service, _ string, _, _ any) error {
		if service == views.Ingest {
			return down
		}
		return nil
	}
	if _, err := r.Attestations(t.Context(), listing.Filter{}); !errors.Is(err, down) {
		t.Errorf("an answer that may be stale came with the error %v", err)
	}
}

func TestAnExcerptIsShortAndWholeCharacters(t *testing.T) {
	got := views.Excerpt(events.Received{Message: events.Message{Word: events.WordReview, Verdict: events.Challenge, Content: strings.Repeat("é", 1000)}}, views.StepBytes)
	if !strings.HasPrefix(got, "challenge: é") || !strings.HasSuffix(got, "é…") || len(got) > 303 || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
}
