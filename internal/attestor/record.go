package attestor

import (
	"context"
	"errors"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/artefact"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/commitment"
	"github.com/keepword/keepword/internal/judge"
	"github.com/keepword/keepword/internal/listing"
	"github.com/keepword/keepword/internal/query"
)

// record implements [judge.Record] on the bus. It compares sequences in
// MESSAGES, and never looks at how far another partition has come.
type record struct {
	bus *bus.Bus
	// skipped holds, by channel, the last record known to come before its first
	// valid one, so that junk is read once. Only the stage's goroutine uses it.
	skipped map[string]uint64
}

const maxSkipped = 10000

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

// HadMessage looks for the channel's first valid record, which cannot be a duplicate.
func (r record) HadMessage(ctx context.Context, channel string, before uint64) (bool, error) {
	filter := r.bus.LogSubject(bus.PartitionOf(channel), bus.KindMessage, events.EscapeName(channel), "*")
	if len(r.skipped) > maxSkipped {
		clear(r.skipped)
	}
	for {
		next, err := r.bus.Messages.Next(ctx, filter, r.skipped[channel]+1)
		if errors.Is(err, bus.ErrNoRecord) || err == nil && next.Seq >= before {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		if _, err := next.Message(); err == nil {
			return true, nil
		}
		r.skipped[channel] = next.Seq
	}
}

func (r record) History(ctx context.Context, p commitment.Past) (listing.Page[attest.Commitment], error) {
	return query.History.Ask(ctx, r.bus, p)
}
