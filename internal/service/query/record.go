package query

import (
	"context"
	"errors"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/artefact"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/pipeline"
)

// record implements [pipeline.Record] on the bus. Every answer compares sequences
// in MESSAGES, so none depends on how far any stage has come.
type record struct {
	pipeline.Tracked
	bus  *bus.Bus
	salt []byte // Read once, by the ledger's goroutine.
}

// Record returns the past, as the bus and the tracker have it.
func Record(b *bus.Bus) pipeline.Record {
	return &record{Tracked: pipeline.Tracked{Reader: NewClient(b).Reader}, bus: b}
}

func (r *record) Message(ctx context.Context, seq uint64) (events.Message, error) {
	m, err := r.bus.Message(ctx, seq)
	if errors.Is(err, bus.ErrNoRecord) {
		err = judge.ErrErased
	}
	return m.Message, err
}

func (r *record) Artefact(ctx context.Context, name string, before uint64) (string, error) {
	a, seq, err := artefact.Store{Bus: r.bus}.Find(ctx, name)
	if errors.Is(err, artefact.ErrNotFound) || err == nil && seq > before {
		return "", nil
	}
	return a.SHA256, err
}

func (r *record) EntryID(ctx context.Context, seq uint64) (id string, err error) {
	if r.salt == nil {
		r.salt, err = r.bus.Salt(ctx)
	}
	return ledger.EntryID(r.salt, seq), err
}
