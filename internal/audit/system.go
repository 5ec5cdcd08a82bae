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
	pipeline.Local
	stores map[string]memstore.Tx // By service.
	record *record
	clock  time.Time
}

func newSystem(o Options) *system {
	s := &system{Local: pipeline.Local{States: pipeline.States{}}, stores: map[string]memstore.Tx{}}
	for _, service := range views.Services {
		s.stores[service] = memstore.New()
		s.States[service] = s.stores[service].Tx
	}
	s.record = newRecord(s.States, o)
	s.Record = s.record
	o.Settings.Checks = nil // There is no bus to ask on.
	s.Begin(0, events.Upgrade{Rules: o.Rules}, o.Settings)
	return s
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

func (s *system) passed(stage *pipeline.Stage, f events.Fact) error {
	s.record.note(f)
	return s.stores[stage.Service].FlushIfLarge()
}
