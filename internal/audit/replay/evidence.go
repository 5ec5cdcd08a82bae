package replay

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// evidence implements [judge.Record] on the spool, for one decision.
type evidence struct {
	*run
	tracker *state.Tx
	blind   bool // It was asked about something that is closed.
}

func (e *evidence) Message(_ context.Context, seq uint64) (events.Message, error) {
	leaf, found := e.inputs(events.StreamMessages).find(seq)
	if m, _, _ := read(leaf); m != nil {
		return *m, nil
	}
	e.blind = e.blind || found && !leaf.IsOpen()
	return events.Message{}, judge.ErrErased
}

func (e *evidence) Artefact(_ context.Context, name string, before uint64) (string, error) {
	if a, ok := artefacts.Get(e.index.Tx, name); ok && a.Seq < before {
		return a.SHA256, nil
	}
	e.blind = e.blind || e.blindToArtefacts
	return "", nil
}

func (e *evidence) HadMessage(_ context.Context, channel string, before uint64) (bool, error) {
	first, ok := firstSaid.Get(e.index.Tx, channel)
	return ok && first < before, nil
}

func (e *evidence) History(_ context.Context, p commitment.Past) (listing.Page[attest.Commitment], error) {
	return commitment.History(e.tracker, p), nil
}
