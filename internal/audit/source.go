package audit

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/commitment"
	"github.com/keepword/keepword/internal/judge"
	"github.com/keepword/keepword/internal/ledger"
	"github.com/keepword/keepword/internal/listing"
	"github.com/keepword/keepword/internal/trust"
)

// These methods make a pipeline the source of a report.

func (p *pipeline) Totals(context.Context) (listing.Totals, error) {
	totals := listing.Count(p.tracker).Plus(listing.Count(p.ledgers))
	totals.Clock = p.clock
	return totals, nil
}

func (p *pipeline) Rejections(_ context.Context, f listing.Filter) (listing.Page[events.Rejection], error) {
	return listing.Rejections(p.tracker, f), nil
}

func (p *pipeline) Commitments(_ context.Context, f listing.Filter) (listing.Page[events.Commitment], error) {
	return commitment.List(p.tracker, f), nil
}

func (p *pipeline) Attestations(_ context.Context, f listing.Filter) (listing.Page[events.Attestation], error) {
	return judge.List(p.attestor, f), nil
}

func (p *pipeline) Findings(_ context.Context, f listing.Filter) (listing.Page[events.Finding], error) {
	return listing.Merge(f, listing.FindingKey,
		listing.Findings(p.tracker, f), listing.Findings(p.attestor, f), listing.Findings(p.ledgers, f)), nil
}

func (p *pipeline) Scores(_ context.Context, f listing.Filter) (listing.Page[trust.Score], error) {
	return trust.List(p.attestor, f, p.clock), nil
}

// Heads leaves out the hashes, which only a stream's salt and times can give.
func (p *pipeline) Heads(_ context.Context, f listing.Filter) (listing.Page[ledger.Head], error) {
	page := ledger.Heads(p.ledgers, f)
	for i := range page.Rows {
		page.Rows[i].Hash = ""
	}
	return page, nil
}
