// Package audit judges files with no server. It runs the live services' stages
// on state that is only in memory.
package audit

import (
	"cmp"
	"context"
	"io/fs"
	"iter"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/eventfile"
	"github.com/keepword/keepword/internal/audit/ahead"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
)

// Options are what an audit needs beside its files.
type Options struct {
	Rules    events.Rules
	Settings events.Settings
	// Now is where the clock moves on to at the end, if that is later.
	Now time.Time
	// Present is the clock if no message has a time and Now is zero.
	Present time.Time
	// Artefacts is the artefact store; with none, a DONE that needs it is unverified.
	Artefacts fs.FS
	// Texts keeps the messages, for timelines.
	Texts bool
	// Runs keeps what doubt needs of the work behind each DONE.
	Runs bool
	// OnlyReport says that the state will be asked for nothing but [State.Report], which spares it some indexes.
	OnlyReport bool
	// Warn hears of a time that looks wrong.
	Warn func(string)
}

// Run judges the entries in order. It reads them in a goroutine of their own.
func Run(ctx context.Context, entries iter.Seq2[eventfile.Entry, error], o Options) (State, error) {
	a := &audit{Options: o, system: newSystem(o)}
	a.times = newTimeChecker(a.States[views.Ingest], o.Warn)
	a.Passed = func(stage *pipeline.Stage, f events.Fact) error {
		a.times.note(f)
		return a.passed(ctx, stage, f)
	}
	for e, err := range ahead.Of(sighted(entries), func(e *entry) int { return len(e.Text) }) {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = a.take(ctx, e)
		}
		if err != nil {
			return State{}, err
		}
	}
	if err := a.finish(ctx); err != nil {
		return State{}, err
	}
	reader, err := a.reader(ctx)
	return State{reader, a.rejected, a.record.runs.done}, err
}

// A State is the state at the end of an audit. It answers the questions that a
// running system does, for one goroutine at a time.
type State struct {
	views.Reader
	rejected []report.Rejected
	runs     map[uint64]*doubt.Run
}

// Report returns the state.
func (s State) Report(ctx context.Context, depth report.Depth) (report.Report, error) {
	whole, err := report.Gather(ctx, s, depth)
	for i := range whole.Refusals {
		whole.Refusals[i].Hash = "" // Only a stream's salt and times can give one.
	}
	if s.rejected != nil { // A file's are known by their lines.
		whole.Rejected = s.rejected
	}
	return whole, err
}

type audit struct {
	Options
	*system
	rejected []report.Rejected
	// early holds the messages before the first that has a time, which is theirs too.
	early []heldMessage
	times *timeChecker
}

func (a *audit) take(ctx context.Context, e *entry) error {
	m := &e.Message
	defer a.times.drop()
	switch {
	case e.Invalid != nil:
		return a.reject(&e.Entry)
	case m.Time.IsZero() && e.Converted && a.clock.IsZero():
		// These come after all that have a time, so they need not wait for one.
		if err := a.start(ctx, cmp.Or(a.Now, a.Present)); err != nil {
			return err
		}
	case m.Time.IsZero() || e.sighting.IsRepeat():
		// Only an accepted message moves the clock.
	case a.clock.IsZero():
		if err := a.start(ctx, m.Time); err != nil {
			return err
		}
		a.times.take(&e.Entry, a.clock)
	default:
		a.times.take(&e.Entry, a.clock)
		a.clock = later(a.clock, m.Time)
	}
	if a.clock.IsZero() {
		a.early = append(a.early, heldMessage{e.Message, e.sighting})
		return nil
	}
	return a.feed(ctx, pipeline.Input{Message: m, Sighting: &e.sighting})
}

// reject lists a line that is no message. Its file stands for the stream, and its
// number for the sequence. It has no time, so it is no input of the tracker's.
func (a *audit) reject(e *eventfile.Entry) error {
	a.rejected = append(a.rejected, report.Rejected{File: e.File, Line: e.Line, Field: e.Invalid.Field, Reason: e.Invalid.Error()})
	place := events.Cause{Stream: e.File, Seq: uint64(e.Line)}
	listing.Apply(a.States[views.Ingest], events.Fact{Body: events.Rejection{Cause: place, Field: e.Invalid.Field, Reason: e.Invalid.Error()}})
	return a.stores[views.Ingest].FlushIfLarge()
}

// start sets the clock for the first time, and handles what was waiting for that.
func (a *audit) start(ctx context.Context, at time.Time) error {
	a.clock = at
	for i := range a.early {
		held := &a.early[i]
		if err := a.feed(ctx, pipeline.Input{Message: &held.message, Sighting: &held.sighting}); err != nil {
			return err
		}
	}
	a.early = nil
	return nil
}

func (a *audit) finish(ctx context.Context) error {
	if a.clock.IsZero() {
		at := a.Now
		if at.IsZero() {
			at = a.Present
		}
		if err := a.start(ctx, at); err != nil {
			return err
		}
	}
	a.clock = later(a.clock, a.Now)
	return a.feed(ctx, pipeline.Input{Fact: events.Fact{Body: events.Tick{}}})
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
