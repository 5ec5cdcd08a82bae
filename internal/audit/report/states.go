package report

import (
	"context"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
)

// States are the three stages' states in one process, as a [Lister].
type States struct {
	Tracker, Attestor, Ledgers *state.Tx
	Clock                      time.Time
}

// Totals implements [Lister].
func (s States) Totals(context.Context) (listing.Totals, error) {
	totals := listing.Count(s.Tracker).Plus(listing.Count(s.Ledgers))
	totals.Clock = s.Clock
	return totals, nil
}

// Rejections implements [Lister].
func (s States) Rejections(_ context.Context, f listing.Filter) (listing.Page[events.Rejection], error) {
	return listing.Merge(f, listing.RejectionKey, listing.Rejections(s.Tracker, f), listing.Rejections(s.Ledgers, f)), nil
}

// Commitments implements [Lister].
func (s States) Commitments(_ context.Context, f listing.Filter) (listing.Page[events.Commitment], error) {
	return commitment.List(s.Tracker, f), nil
}

// Attestations implements [Lister].
func (s States) Attestations(_ context.Context, f listing.Filter) (listing.Page[events.Attestation], error) {
	return judge.List(s.Attestor, f), nil
}

// Findings implements [Lister].
func (s States) Findings(_ context.Context, f listing.Filter) (listing.Page[events.Finding], error) {
	page := listing.Merge(f, listing.FindingKey, listing.Findings(s.Tracker, f), listing.Findings(s.Attestor, f), listing.Findings(s.Ledgers, f))
	for i, finding := range page.Rows {
		page.Rows[i].Acknowledged = commitment.Acknowledgements(s.Tracker, []string{finding.ID})[finding.ID]
	}
	return page, nil
}

// Scores implements [Lister].
func (s States) Scores(_ context.Context, f listing.Filter) (listing.Page[trust.Score], error) {
	return trust.List(s.Attestor, f, s.Clock), nil
}

// Heads implements [Lister].
func (s States) Heads(_ context.Context, f listing.Filter) (listing.Page[ledger.Head], error) {
	return ledger.Heads(s.Ledgers, f), nil
}
