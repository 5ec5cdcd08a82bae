package pipeline

import (
	"context"

	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

// Tracked is the part of a [Record] that the tracker answers, wherever it runs.
type Tracked struct{ views.Reader }

// HadMessage implements [Record].
func (t Tracked) HadMessage(ctx context.Context, channel string, before uint64) (bool, error) {
	return views.Spoke.Ask(ctx, t.Reader, commitment.Past{Filter: listing.Filter{Channel: channel}, Before: before})
}

// History implements [Record].
func (t Tracked) History(ctx context.Context, p commitment.Past) (listing.Page[attest.Commitment], error) {
	return views.History.Ask(ctx, t.Reader, p)
}
