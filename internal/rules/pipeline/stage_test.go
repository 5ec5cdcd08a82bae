package pipeline_test

import (
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
)

func TestATimerDueBeforeAnUpgradeFiresUnderTheOldRules(t *testing.T) {
	labels := map[string]string{} // By correlation id, of its expiry.
	local := pipeline.Local{
		States: pipeline.States{views.Ingest: state.New(nil), views.Attestor: state.New(nil)},
		Passed: func(s *pipeline.Stage, f events.Fact) error {
			if a, ok := f.Body.(events.Attestation); ok {
				labels[a.CorrelationID] += s.Name + " " + f.Rules + ", "
			}
			if finding, ok := f.Body.(events.Finding); ok {
				labels[finding.CorrelationID] += s.Name + " " + f.Rules
			}
			return nil
		},
	}
	command := func(id string, timeout time.Duration) pipeline.Input {
		return pipeline.Input{Message: &events.Message{
			ID: id, Word: events.WordCommand, Sender: "planner", Channel: "shop", CorrelationID: id, Target: "welder", Timeout: timeout,
		}}
	}
	control := func(body events.Body) pipeline.Input { return pipeline.Input{Fact: events.Fact{Body: body}} }
	for i, in := range []pipeline.Input{
		command("early", 90*time.Second), command("late", 90*time.Second), control(events.Upgrade{Rules: 2}), control(events.Tick{}),
	} {
		in.Seq, in.Time = uint64(i+1), time.Unix(int64(60*i), 0)
		if err := local.Feed(t.Context(), pipeline.Tracker, in); err != nil {
			t.Fatal(err)
		}
	}
	if labels["early"] != "attestor 1, tracker 1" || labels["late"] != "attestor 2, tracker 2" {
		t.Errorf("the expiries name these rules: %q", labels)
	}
}

func TestOnlyAFactOfAnotherTypeIsSkipped(t *testing.T) {
	findings := pipeline.TypesOf(events.Finding{})
	for text, want := range map[string]bool{
		`{"id":"1","type":"io.keepword.finding","data":{}}`:                 false,
		`{"id":"1","type":"io.keepword.tick","data":{}}`:                    true,
		`{"data":{"type":"io.keepword.tick"},"type":"io.keepword.finding"}`: false,
		`{"id":"io.keepword.finding","type":"io.keepword.tick"}`:            true,
		`{ "id" : "type", "type" : "io.keepword.finding" }`:                 false,
		`{"type":"io.keepword.tick","data":{"text":"io.keepword.finding"}}`: true,
		`{"id":"1"}`: false, `{"type":7}`: false, `{"id":"1","ty`: false, `[]`: false, "\x1f\x8b": false, ``: false,
	} {
		if got := findings.Skips(bus.Record{Data: []byte(text)}); got != want {
			t.Errorf("%q: skipped is %t", text, got)
		}
	}
}
