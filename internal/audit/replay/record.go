package replay

import (
	"iter"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
)

// A record is a leaf as a spool keeps it. Most facts are transitions, which are the
// output of one stage and the input of the next, so those are decoded once and
// kept without their text.
type record struct {
	proof.Record
	Transition *transition
}

// A transition is an [events.Fact] with that body, in a form that can be packed.
type transition struct {
	ID, Source         string
	Time               time.Time
	Cause              events.Cause
	Rules, TraceParent string
	Body               events.Transition
}

// fact returns the fact that r holds. It has no body if r is closed or unreadable.
func (r *record) fact() (f events.Fact) {
	if t := r.Transition; t != nil {
		return events.Fact{ID: t.ID, Source: t.Source, Time: t.Time, Cause: t.Cause, Rules: t.Rules, TraceParent: t.TraceParent, Body: t.Body}
	}
	if r.IsOpen() {
		f, _ = bundle.Stored(r.Record).Fact()
	}
	return f
}

// A line is a bundle's, with the transition that its record holds, if any.
type line struct {
	bundle.Line
	transition *transition
}

func (l *line) size() int {
	if l.Record == nil {
		return 0
	}
	return len(l.Record.Text) + len(l.Record.Bytes)
}

func (l *line) spooled() record {
	r := record{*l.Record, l.transition}
	if r.Transition != nil {
		r.Text, r.Bytes = nil, nil
	}
	return r
}

func withTransitions(lines iter.Seq2[bundle.Line, error]) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		for l, err := range lines {
			next := line{Line: l}
			if r := l.Record; r != nil && r.Stream == proof.Commitments && r.Kind == "transition" && r.IsOpen() {
				next.transition = transitionIn(bundle.Stored(*r))
			}
			if !yield(next, err) {
				return
			}
		}
	}
}

// transitionIn returns nil for anything that its text is still needed to judge, such as
// a time in another zone, which packing would hide.
func transitionIn(stored bus.Record) *transition {
	f, _ := stored.Fact()
	body, ok := f.Body.(events.Transition)
	if !ok || stored.FromAgent() || stored.IsRejected() {
		return nil
	}
	for _, t := range [...]time.Time{f.Time, body.Opened, body.Deadline, body.Due, body.Stalls, body.Ended, body.Asked, body.Resumed} {
		if t.Location() != time.UTC {
			return nil
		}
	}
	return &transition{f.ID, f.Source, f.Time, f.Cause, f.Rules, f.TraceParent, body}
}
