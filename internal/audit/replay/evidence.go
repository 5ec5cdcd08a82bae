package replay

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/rules/views"
)

// evidence implements [pipeline.Record] on the spools, for one decision.
type evidence struct {
	pipeline.Tracked
	run      *run
	recorded []output // For the input in hand.
	blind    bool     // It was asked about something that is closed.
}

func (e *evidence) Message(_ context.Context, seq uint64) (events.Message, error) {
	leaf, found := e.run.spools.named(pipeline.Tracker.Name).find(seq)
	if m, _, _ := bundle.Stored(leaf.Record).Decode(e.run.versions[events.StreamMessages].At(seq)); m != nil && leaf.IsOpen() {
		return *m, nil
	}
	e.blind = e.blind || found && !leaf.IsOpen() || !found && seq <= e.run.begins().Through
	return events.Message{}, judge.ErrErased
}

func (e *evidence) Artefact(_ context.Context, name string, before uint64) (string, error) {
	if a, ok := artefacts.Get(e.run.index.Tx, name); ok && a.Seq < before {
		return a.SHA256, nil
	}
	// Only the tracker has those from before the bundle's start.
	if a, ok := commitment.Artefact(e.run.recorded[views.Ingest].Tx, name); ok && a.Seq < before {
		return a.SHA256, nil
	}
	e.blind = e.blind || e.run.blindToArtefacts
	return "", nil
}

// HadMessage asks the index, since the tracker has not seen the messages that are closed.
func (e *evidence) HadMessage(ctx context.Context, channel string, before uint64) (bool, error) {
	first, ok := firstSaid.Get(e.run.index.Tx, channel)
	if ok && first < before || e.run.start == nil {
		return ok && first < before, nil
	}
	return e.Tracked.HadMessage(ctx, channel, before)
}

// EntryID is as recorded, unless the bundle has the salt.
func (e *evidence) EntryID(_ context.Context, seq uint64) (string, error) {
	if e.run.salt != nil {
		return ledger.EntryID(e.run.salt, seq), nil
	}
	var entry refusal.Entry
	for _, o := range e.recorded {
		if body, ok := o.Body.(events.LedgerEntry); ok {
			_ = entry.UnmarshalJSON(body.Entry) // If it cannot be read, it will not match.
		}
	}
	return entry.ID, nil
}
