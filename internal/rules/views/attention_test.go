package views_test

import (
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
)

func TestAnExpiryCountsAgainstWhoeverHandedItOffTooLate(t *testing.T) {
	stages := pipeline.Local{States: pipeline.States{views.Ingest: state.New(nil)}, Passed: func(*pipeline.Stage, events.Fact) error { return nil }}
	stages.Begin(0, events.Upgrade{Rules: events.Rules2}, events.DefaultSettings())
	for i, in := range []pipeline.Input{
		{Message: &events.Message{ID: "1", Word: events.WordCommand, Sender: "planner", Target: "dumper", Channel: "shop", CorrelationID: "j", Deadline: epoch.Add(time.Minute)}},
		{Message: &events.Message{ID: "2", Word: events.WordHandoff, Sender: "dumper", Target: "innocent", Channel: "shop", CorrelationID: "j"}},
		{Fact: events.Fact{Body: events.Tick{}}},
	} {
		stages.Seq++
		in.Seq, in.Time = stages.Seq, epoch.Add(time.Duration(i)*59*time.Second)
		if err := stages.Feed(t.Context(), pipeline.Tracker, in); err != nil {
			t.Fatal(err)
		}
	}
	expired := listing.Summarise(stages.States[views.Ingest], listing.SummaryQuery{}).Kinds[events.FindingExpired]
	if expired.Count != 1 || expired.ByAgent["dumper"] != 1 {
		t.Errorf("the expiries are %+v", expired)
	}
	if found := listing.Findings(stages.States[views.Ingest], listing.Filter{Agent: "dumper"}).Rows; len(found) != 1 || found[0].HeldAgainst != "dumper" {
		t.Errorf("its findings are %+v", found)
	}
}
