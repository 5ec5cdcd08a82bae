package stage

import (
	"context"
	"fmt"
	"iter"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// A Start is a point from which an empty store can go on, in place of the first record.
type Start struct {
	// Read is the sequence up to which every output is in the state.
	Read       uint64
	Partitions [bus.Partitions]Progress
	// Rows are the state, if the stage has any. If they fail, it must be before the first.
	Rows iter.Seq2[state.Row, error]
}

// loading has a row for a stage whose state is being loaded.
var loading = state.Named[struct{}]("loading")

// begin gives a store that has no cursor its first, which the next commit saves.
func (l *loop) begin(ctx context.Context) error {
	l.cursor = cursor{In: l.stage.In.ID, Out: l.stage.Out.ID}
	if loading.Has(l.tx.Tx, l.stage.Name) {
		return bus.Permanent(fmt.Errorf("it has half a snapshot: %w", store.ErrRebuild))
	}
	if l.stage.Start == nil {
		return nil
	}
	start, err := l.stage.Start(ctx)
	l.cursor.Read, l.cursor.Partitions = start.Read, start.Partitions
	if err != nil || start.Rows == nil {
		return err
	}
	loading.Put(l.tx.Tx, l.stage.Name, struct{}{})
	for row, err := range start.Rows {
		if err == nil {
			err = bus.Permanent(l.tx.Load(row))
		}
		if err == nil && l.tx.Unsaved() >= store.MaxRows/2 {
			l.steps.Add(1)
			err = l.commitTx(l.tx)
		}
		if err != nil {
			return err
		}
	}
	loading.Delete(l.tx.Tx, l.stage.Name)
	return l.save()
}
