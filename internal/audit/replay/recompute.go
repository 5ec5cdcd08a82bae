package replay

import (
	"cmp"
	"context"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/ahead"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// recompute replays the stages in turn, and returns the state that the record gives.
func (r *run) recompute(ctx context.Context) (views.Reader, error) {
	stores, states, err := r.openStates("recorded", views.Services...)
	tracked := pipeline.Tracked{Reader: states.Reader(r.Until)}
	for _, s := range pipeline.Stages {
		if err == nil {
			err = r.replay(ctx, s, stores[s.Service], tracked)
		}
	}
	return states.Reader(cmp.Or(r.Until, r.clock)), err
}

// A decision is what one input should have given, beside what was recorded for it.
type decision struct {
	stage *pipeline.Stage
	step
	rules events.Rules // In force at the input.
	want  []events.Fact
	fired int  // How many of want are timers', which are applied already.
	blind bool // Something that it rests on is closed or unreadable.
}

// replay decides each input again, and compares. The state follows the record
// and not the new decision, so that one difference does not breed others.
func (r *run) replay(ctx context.Context, s *pipeline.Stage, tx *store.Scratch, tracked pipeline.Tracked) error {
	outputs := r.outputs(s.Out)
	var first *Fault
	doing := "recomputing " + s.Out + " from " + s.In
	for next := range ahead.Of(r.steps(s, outputs), (*step).size) {
		r.checkMessage(next)
		if len(next.strays) > 0 {
			first = cmp.Or(first, stray(next.strays[0]))
		}
		r.Progress(doing, next.in.Seq)
		if r.tooLate(next.in) {
			continue
		}
		d := decision{stage: s, step: *next}
		if err := r.decide(ctx, tx.Tx, tracked, &d); err != nil {
			return err
		}
		first = cmp.Or(first, r.compare(&d))
		if !d.blind && !r.Selection.Until.IsZero() {
			standIn(d.recorded, d.want)
		}
		d.applyRecorded(tx.Tx)
		if err := flushIfLarge(ctx, tx); err != nil {
			return err
		}
	}
	for _, h := range outputs {
		if h.ok {
			first = cmp.Or(first, stray(h.leaf))
		}
	}
	if first != nil {
		r.Faults = append(r.Faults, *first)
	}
	return tx.Commit()
}

// decide works out what d's input should have given, and applies only its timers.
func (r *run) decide(ctx context.Context, tx *state.Tx, tracked pipeline.Tracked, d *decision) error {
	in, past := d.input, &evidence{Tracked: tracked, run: r, recorded: d.recorded}
	if d.stage == pipeline.Tracker {
		r.clock = in.Time
	}
	d.rules = terms.Rules(tx, in.Partition)
	for {
		facts, again, err := d.stage.Step(ctx, pipeline.Env{Record: past}, tx, in)
		unreadable := bus.IsPermanent(err)
		if err != nil && !unreadable {
			return err
		}
		d.want = append(d.want, facts...)
		if !again {
			d.blind = unreadable || !d.in.IsOpen() || past.blind || slices.ContainsFunc(d.recorded, r.restsOnClosed)
			return nil
		}
		for _, f := range facts {
			d.stage.Apply(tx, in.Partition, f)
		}
		d.fired = len(d.want)
	}
}

// restsOnClosed reports whether an output may follow from earlier messages that the bundle closes.
func (r *run) restsOnClosed(o output) bool {
	switch o.leaf.Stream {
	case proof.Commitments: // An agent's limits count its messages in other channels too.
		return r.Selection.Channel != "" && o.leaf.Kind == "rejection"
	case proof.Ledger: // With its first sending closed, a repeat cannot be known for one.
		return o.leaf.Kind == "duplicate" && o.Body == nil
	}
	return false
}

// applyRecorded changes the state by what the record has for the input.
func (d *decision) applyRecorded(tx *state.Tx) {
	partition, fired := inputPartition(d.in), d.want[:d.fired]
	for i, o := range d.recorded {
		switch {
		case len(fired) > 0 && o.is(fired[0]):
			fired = fired[1:]
		case o.Body != nil && d.stage == pipeline.Attestor && !judge.Fits(tx, o.Fact):
		case o.Body != nil:
			d.stage.Apply(tx, partition, o.Fact)
		case d.stage != pipeline.Ledger:
		case o.leaf.Link != nil:
			ledger.Erase(tx, *o.leaf.Link)
		case o.leaf.Kind == "accepted" && i < len(d.want):
			d.stage.Apply(tx, partition, d.want[i]) // It stands in for what is closed.
		}
	}
}

// standIn puts the facts that an input should give in place of its last outputs,
// if those are closed for having been stored after the bundle's end. The next
// input may still be open, and must meet the state that they left.
func standIn(recorded []output, want []events.Fact) {
	for _, o := range recorded {
		if o.leaf.IsOpen() && len(want) > 0 {
			want = want[1:]
		}
	}
	for i := len(recorded) - 1; i >= 0 && len(want) > 0 && !recorded[i].leaf.IsOpen(); i-- {
		recorded[i].Fact, want = want[len(want)-1], want[:len(want)-1]
	}
}

// tooLate reports whether an input is past the time that was asked for.
func (r *run) tooLate(in record) bool {
	if r.Until.IsZero() {
		return false
	}
	if in.Stream == proof.Commitments && in.IsOpen() {
		// The tracker's fact is as of its message, however late it was stored.
		return in.fact().Time.After(r.Until)
	}
	return in.Time.After(r.Until)
}
