package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// judge replays the four stages in turn, and returns the state that the record gives.
func (r *run) judge(ctx context.Context) (report.States, error) {
	tracker, err1 := r.open("tracker")
	attestor, err2 := r.open("attestor")
	ledgers, err3 := r.open("ledgers")
	if err := errors.Join(err1, err2, err3); err != nil {
		return report.States{}, err
	}
	for _, s := range []stage{r.trackerStage(tracker), r.attestorStage(ctx, attestor, tracker.Tx), r.relayStage(ctx, ledgers), r.ledgerStage(ledgers)} {
		if err := r.replay(ctx, s); err != nil {
			return report.States{}, err
		}
	}
	return report.States{Tracker: tracker.Tx, Attestor: attestor.Tx, Ledgers: ledgers.Tx, Clock: cmp.Or(r.Until, r.clock)}, nil
}

// read returns what an input says. One that is closed, or a control record that
// cannot be read, still moves the clock.
func read(in proof.Record) (m *events.Message, body events.Body, ok bool) {
	if in.IsOpen() {
		if m, body, err := bundle.Stored(in).Input(); err == nil {
			return m, body, true
		}
	}
	return nil, events.Tick{}, false
}

// track applies the timers that are due before an input, and returns their
// facts and then the input's own, which it does not apply.
func track(tx *state.Tx, in commitment.Input) (fired, decided []events.Fact) {
	for facts := commitment.Fire(tx, in); facts != nil; facts = commitment.Fire(tx, in) {
		for _, f := range facts {
			commitment.Apply(tx, in.Partition, f)
		}
		fired = append(fired, facts...)
	}
	return fired, commitment.Decide(tx, in)
}

func (r *run) trackerStage(tx *store.Tx) stage {
	var fired []events.Fact // Of the input in hand; they are applied already.
	return stage{
		in: events.StreamMessages, out: proof.Commitments, rules: commitment.Rules, tx: tx,
		decide: func(leaf proof.Record, recorded []output) (want []events.Fact, sighted bool, _ error) {
			r.clock = leaf.Time
			in := commitment.Input{Partition: partitionOf(leaf), Seq: leaf.Seq, Time: leaf.Time}
			in.Message, in.Body, sighted = read(leaf)
			fired, want = track(tx.Tx, in)
			if r.Selection.Channel != "" && slices.ContainsFunc(recorded, func(o output) bool { return o.leaf.Kind == "rejection" }) {
				sighted = false // An agent's limits count its messages in other channels too.
			}
			return slices.Concat(fired, want), sighted, nil
		},
		apply: func(in proof.Record, recorded []output, _ []events.Fact) {
			for _, o := range recorded {
				if len(fired) > 0 && o.is(fired[0]) {
					fired = fired[1:]
				} else if o.Body != nil {
					commitment.Apply(tx.Tx, partitionOf(in), o.Fact)
				}
			}
		},
	}
}

// fact returns the fact that a record holds, unless it is closed or unreadable.
func fact(in proof.Record) (f events.Fact, ok bool) {
	if in.IsOpen() {
		f, _ = bundle.Stored(in).Fact()
	}
	return f, f.Body != nil
}

func (r *run) attestorStage(ctx context.Context, tx *store.Tx, tracker *state.Tx) stage {
	return stage{
		in: toAttestor, out: proof.Attestations, rules: judge.Rules, tx: tx,
		decide: func(in proof.Record, _ []output) ([]events.Fact, bool, error) {
			f, ok := fact(in)
			if !ok {
				return nil, false, nil
			}
			past := &evidence{run: r, tracker: tracker}
			want, err := judge.Judge{Record: past}.Decide(ctx, tx.Tx, partitionOf(in), f)
			return want, !past.blind, err
		},
		apply: func(in proof.Record, recorded []output, _ []events.Fact) {
			for _, o := range recorded {
				if o.Body != nil && judge.Fits(tx.Tx, o.Fact) {
					judge.Apply(tx.Tx, partitionOf(in), o.Fact)
				}
			}
		},
	}
}

func (r *run) relayStage(ctx context.Context, tx *store.Tx) stage {
	return stage{
		in: toRelay, out: events.StreamRefusals, rules: ledger.Rules, tx: tx,
		apply: func(proof.Record, []output, []events.Fact) {},
		decide: func(in proof.Record, _ []output) ([]events.Fact, bool, error) {
			f, ok := fact(in)
			switch body := f.Body.(type) {
			case events.Redaction:
				return ledger.Forward(f, body), true, nil
			case events.Decline:
				past := &evidence{run: r}
				decline, _ := past.Message(ctx, f.Cause.Seq)
				var request events.Message
				if body.Request != 0 {
					request, _ = past.Message(ctx, body.Request)
				}
				return []events.Fact{ledger.Relay(f, body, decline, request)}, !past.blind, nil
			}
			return nil, ok, nil
		},
	}
}

func (r *run) ledgerStage(tx *store.Tx) stage {
	return stage{
		in: events.StreamRefusals, out: proof.Ledger, rules: ledger.Rules, tx: tx,
		decide: func(leaf proof.Record, recorded []output) (want []events.Fact, sighted bool, err error) {
			in := ledger.Input{Seq: leaf.Seq, Time: leaf.Time, EntryID: r.entryID(leaf.Seq, recorded)}
			in.Message, in.Body, sighted = read(leaf)
			want, err = ledger.Decide(tx.Tx, in)
			// With a repeat's first sending closed, it cannot be known for a repeat.
			return want, sighted && !slices.ContainsFunc(recorded, func(o output) bool { return o.leaf.Kind == "duplicate" && o.Body == nil }), err
		},
		apply: func(_ proof.Record, recorded []output, want []events.Fact) {
			for i, o := range recorded {
				switch {
				case o.Body != nil:
					ledger.Apply(tx.Tx, 0, o.Fact)
				case o.leaf.Link != nil:
					ledger.Erase(tx.Tx, *o.leaf.Link)
				case o.leaf.Kind == "accepted" && i < len(want):
					ledger.Apply(tx.Tx, 0, want[i]) // It stands in for what is closed.
				}
			}
		},
	}
}

// entryID is as recorded, unless the bundle has the salt.
func (r *run) entryID(seq uint64, recorded []output) string {
	if r.salt != nil {
		return ledger.EntryID(r.salt, seq)
	}
	var entry refusal.Entry
	for _, o := range recorded {
		if body, ok := o.Body.(events.LedgerEntry); ok {
			_ = entry.UnmarshalJSON(body.Entry) // If it cannot be read, it will not match.
		}
	}
	return entry.ID
}
