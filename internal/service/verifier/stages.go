package verifier

import (
	"bytes"
	"context"
	"errors"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/state"
)

// These spare the relay from decoding the facts that are not for it.
var (
	declineType   = []byte(events.Fact{Body: events.Decline{}}.Type())
	redactionType = []byte(events.Fact{Body: events.Redaction{}}.Type())
)

// relayStage copies each DECLINE that belongs in a ledger to REFUSALS, once.
// It has no state but its cursor.
func relayStage(b *bus.Bus) stage.Stage {
	return stage.Stage{
		Name: "relay", In: b.Lane(b.Commitments, "commitments"), Out: b.Lane(b.Refusals, "refusals", "relay"),
		Apply: func(*state.Tx, int, events.Fact) {},
		Decide: func(ctx context.Context, _ *state.Tx, _ int, r bus.Record) ([]events.Fact, bool, error) {
			if !bytes.Contains(r.Data, declineType) && !bytes.Contains(r.Data, redactionType) {
				return nil, false, nil
			}
			in, err := r.Fact()
			if redaction, ok := in.Body.(events.Redaction); ok {
				return ledger.Forward(in, redaction), false, nil
			}
			d, ok := in.Body.(events.Decline)
			if !ok {
				return nil, false, err
			}
			decline, found, err := message(ctx, b, in.Cause.Seq)
			if !found {
				return nil, false, err // With its text erased, there is nothing to enter.
			}
			request, _, err := message(ctx, b, d.Request)
			return []events.Fact{ledger.Relay(in, d, decline, request)}, false, err
		},
	}
}

// message reads an accepted message, unless seq is 0 or it has been erased.
func message(ctx context.Context, b *bus.Bus, seq uint64) (m events.Message, found bool, err error) {
	if seq == 0 {
		return m, false, nil
	}
	record, err := b.Messages.Get(ctx, seq)
	if errors.Is(err, bus.ErrNoRecord) {
		return m, false, nil
	}
	if err != nil {
		return m, false, err
	}
	m, err = record.Message()
	return m, err == nil, bus.Permanent(err)
}

// ledgerStage folds REFUSALS into the hash chains.
func ledgerStage(b *bus.Bus) stage.Stage {
	var salt []byte // Read once, by the stage's goroutine.
	return stage.Stage{
		Name: "ledger", In: bus.Whole(b.Refusals), Out: b.Lane(b.Ledger, "ledger"), Apply: ledger.Apply,
		Decide: func(ctx context.Context, tx *state.Tx, _ int, r bus.Record) (out []events.Fact, _ bool, err error) {
			if salt == nil {
				if salt, err = b.Salt(ctx); err != nil {
					return nil, false, err
				}
			}
			in := ledger.Input{Seq: r.Seq, Time: r.Time, EntryID: ledger.EntryID(salt, r.Seq)}
			if in.Message, in.Body, err = r.Input(); err != nil {
				return nil, false, err
			}
			out, err = ledger.Decide(tx, in)
			return out, false, bus.Permanent(err)
		},
	}
}
