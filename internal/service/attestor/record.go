package attestor

import (
	"context"
	"errors"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/artefact"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/service/query"
)

// record implements [judge.Record] on the bus. Every answer compares sequences
// in MESSAGES, so none depends on how far any stage has come.
type record struct{ bus *bus.Bus }

func (r record) Message(ctx context.Context, seq uint64) (events.Message, error) {
	stored, err := r.bus.Messages.Get(ctx, seq)
	if errors.Is(err, bus.ErrNoRecord) {
		err = judge.ErrErased
	}
	if err != nil {
		return events.Message{}, err
	}
	m, err := stored.Message()
	return m, bus.Permanent(err)
}

func (r record) Artefact(ctx context.Context, name string, before uint64) (string, error) {
	a, seq, err := artefact.Store{Bus: r.bus}.Find(ctx, name)
	if errors.Is(err, artefact.ErrNotFound) || err == nil && seq > before {
		return "", nil
	}
	return a.SHA256, err
}

func (r record) HadMessage(ctx context.Context, channel string, before uint64) (bool, error) {
	return query.Spoke.Ask(ctx, r.bus, commitment.Past{Filter: listing.Filter{Channel: channel}, Before: before})
}

func (r record) History(ctx context.Context, p commitment.Past) (listing.Page[attest.Commitment], error) {
	return query.History.Ask(ctx, r.bus, p)
}
