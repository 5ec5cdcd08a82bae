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
)

// recompute replays the stages in turn from one stop to the next, and returns the state that the record gives.
func (r *run) recompute(ctx context.Context) (views.Reader, error) {
	states := statesOf(r.recorded)
	tracked := pipeline.Tracked{Reader: states.Reader(r.Until)}
	var passes []*pass
	for _, s := range pipeline.Stages {
		passes = append(passes, r.newPass(s))
	}
	for _, stop := range r.stops() {
		for _, p := range passes {
			if err := r.replay(ctx, p, stop, tracked); err != nil {
				return views.Reader{}, err
			}
			if p.stage == pipeline.Relay && stop.Reached != nil {
				stop.Refusals = min(stop.Refusals, p.waiting()) // No later message's DECLINE is behind the cut.
			}
		}
		if stop.Reached != nil {
			at := Reached{Cut: r.cut(passes), State: r.recorded, Cull: cmp.Or(r.start, new(carried)).preface.Cull, SoFar: r.Verification}
			at.SoFar.Faults = append(slices.Clip(r.Faults), faultsOf(passes)...)
			if err := stop.Reached(ctx, at); err != nil {
				return views.Reader{}, err
			}
		}
	}
	for _, p := range passes {
		for _, h := range p.outputs {
			if h.ok && !r.isPastEnd(p, h.leaf) {
				p.fault = cmp.Or(p.fault, stray(h.leaf))
			}
		}
	}
	r.Faults = append(r.Faults, faultsOf(passes)...)
	return states.Reader(cmp.Or(r.Until, r.clock)), nil
}

// isPastEnd reports whether an output may follow from an input that comes after the end of a window.
func (r *run) isPastEnd(p *pass, out record) bool {
	return r.start != nil && r.start.End != nil && out.Input > lastInput(*r.start.End, p.stage, partitionOf(out))
}

func faultsOf(passes []*pass) (faults []Fault) {
	for _, p := range passes {
		if p.fault != nil {
			faults = append(faults, *p.fault)
		}
	}
	return faults
}

// A decision is what one input should have given, beside what was recorded for it.
type decision struct {
	*pass
	step
	rules events.Rules // In force at the input.
	want  []events.Fact
	fired int  // How many of want are timers', which are applied already.
	blind bool // Something that it rests on is closed or unreadable.
}

// replay decides each input again, and compares. The state follows the record
// and not the new decision, so that one difference does not breed others.
func (r *run) replay(ctx context.Context, p *pass, stop Stop, tracked pipeline.Tracked) error {
	tx, doing := r.recorded[p.stage.Service], "recomputing "+p.stage.Out+" from "+p.stage.In
	for next := range ahead.Of(r.steps(p, stop), (*step).size) {
		r.checkMessage(next)
		if len(next.strays) > 0 {
			p.fault = cmp.Or(p.fault, stray(next.strays[0]))
		}
		r.Progress(doing, next.in.Seq)
		if r.tooLate(next.in) {
			continue
		}
		d := decision{pass: p, step: *next}
		if err := r.decide(ctx, tx.Tx, tracked, &d); err != nil {
			return err
		}
		p.fault = cmp.Or(p.fault, r.compare(&d))
		if !d.blind && !r.Selection.Until.IsZero() {
			standIn(d.recorded, d.want)
		}
		r.applyRecorded(tx.Tx, &d)
		if err := flushIfLarge(ctx, tx); err != nil {
			return err
		}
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
			d.blind = unreadable || !d.in.IsOpen() || past.blind || slices.ContainsFunc(d.recorded, r.restsOnClosed) ||
				d.in.Kind == "ledger.imported" && len(d.recorded) == 0 && r.startsLedgersLate() // It may repeat an earlier entry.
			return nil
		}
		for _, f := range facts {
			d.apply(tx, in.Partition, f)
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
		return o.leaf.Kind == "duplicate" && (o.Body == nil || r.startsLedgersLate())
	}
	return false
}

// applyRecorded changes the state by what the record has for the input.
func (r *run) applyRecorded(tx *state.Tx, d *decision) {
	partition, fired := inputPartition(d.in), d.want[:d.fired]
	d.taken = d.in.Seq
	for i, o := range d.recorded {
		d.written[partition].Written = o.leaf.Seq
		d.written[partition].Count++
		switch {
		case d.stage == pipeline.Ledger && o.leaf.Kind == "redaction" && r.startsLedgersLate(): // Its entry is counted already.
		case len(fired) > 0 && o.is(fired[0]):
			fired = fired[1:]
		case o.Body != nil && d.stage == pipeline.Attestor && !judge.Fits(tx, o.Fact):
		case o.Body != nil:
			d.apply(tx, partition, o.Fact)
		case d.stage != pipeline.Ledger:
		case o.leaf.Link != nil:
			ledger.Erase(tx, *o.leaf.Link)
		case o.leaf.Kind == "accepted" && i < len(d.want):
			d.apply(tx, partition, d.want[i]) // It stands in for what is closed.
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
