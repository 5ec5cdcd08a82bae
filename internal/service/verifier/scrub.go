package verifier

import (
	"context"
	"errors"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/state/store"
)

// scrub returns the task that has the store rebuilt after a redaction, since
// only deleting Badger's files is sure to erase a row. It waits until every
// redacted entry has left LEDGER, or the rebuild would read the text back in.
func scrub(b *bus.Bus, db *store.DB) daemon.Task {
	return func(ctx context.Context) error {
		for daemon.Sleep(ctx, 250*time.Millisecond) {
			unscrubbed, err := store.View(db, ledger.Unscrubbed)
			if err != nil {
				return err
			}
			erased := len(unscrubbed) > 0
			for _, seq := range unscrubbed {
				_, err := b.Ledger.Get(ctx, seq)
				erased = erased && errors.Is(err, bus.ErrNoRecord)
			}
			if erased {
				return store.ErrRebuild
			}
		}
		return nil
	}
}
