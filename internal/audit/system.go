package audit

import (
	"context"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state/memstore"
)

// A system is the pipeline on stores in memory. Every channel is in one
// partition, since a file has one clock.
type system struct {
	pipeline.Local // Every stage but the attestor.
	attestor       *attestor
	stores         stores
	record         *record
	clock          time.Time
}

// stores are in memory, by service.
type stores map[string]memstore.Tx

func newStores() stores {
	s := stores{}
	for _, service := range views.Services {
		s[service] = memstore.New()
	}
	return s
}

func (s stores) states() pipeline.States {
	states := pipeline.States{}
	for service, store := range s {
		states[service] = store.Tx
	}
	return states
}

func (s stores) reader(clock time.Time, t texts) views.Reader {
	reader := s.states().Reader(clock)
	reader.Texts = t
	return reader
}

// notInReport has the tables that neither a file's verdicts nor its report read, by service. They are
// for grants, inboxes and pages; the subtasks are in the record instead.
var notInReport = map[string][]string{
	views.Ingest:   append([]string{"asked", "child", "commitment.agent", "commitment.channel", "load", "subtasks"}, inEveryStage...),
	views.Attestor: append([]string{"attestation.agent", "attestation.channel", "trust.past", "trust.ranked"}, inEveryStage...),
}

var inEveryStage = []string{"notice", "concern.count", "concern.doubt", "concern.doubted", "concern.text", "concern.time"}

func newSystem(o Options) *system {
	s := &system{stores: newStores()}
	for service, store := range s.stores {
		store.Omit("seen") // Each message comes with its sighting.
		if o.OnlyReport {
			store.Omit(notInReport[service]...)
		}
	}
	s.States = s.stores.states()
	s.record = newRecord(s.States, o)
	s.Record = s.record
	o.Settings.Checks = nil // There is no bus to ask on.
	s.Begin(0, events.Upgrade{Rules: o.Rules}, o.Settings)
	s.attestor = newAttestor(s.stores[views.Attestor], s.record)
	delete(s.States, views.Attestor)
	return s
}

// reader returns what answers queries, once the attestor has caught up.
func (s *system) reader(ctx context.Context) (views.Reader, error) {
	return s.stores.reader(s.clock, s.record.texts), s.attestor.catchUp(ctx)
}

// stageOf returns the stage that takes a message, or for nil the tracker.
func stageOf(m *events.Message) *pipeline.Stage {
	if m != nil && m.Word == events.WordRefusal {
		return pipeline.Ledger
	}
	return pipeline.Tracker
}

// feed judges an input as if it were stored now.
func (s *system) feed(ctx context.Context, in pipeline.Input) error {
	s.Seq++
	in.Seq, in.Time = s.Seq, s.clock
	s.record.take(in.Seq, in.Message)
	return s.Feed(ctx, stageOf(in.Message), in)
}

func (s *system) passed(ctx context.Context, stage *pipeline.Stage, f events.Fact) error {
	t, moves := f.Body.(events.Transition)
	if owed := moves && t.State.Live(); stage == pipeline.Tracker && !owed {
		if err := s.attestor.take(ctx, f, &t); err != nil {
			return err
		}
	}
	if moves {
		s.record.note(f, &t)
	}
	return s.stores[stage.Service].FlushIfLarge()
}
