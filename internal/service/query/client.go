package query

import (
	"context"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/rules/trust"
)

// A Client reads the whole system's state through its services.
type Client struct {
	Bus *bus.Bus
	// Omit lists services that are not to be asked for their part of findings,
	// rejections, attestations and traces.
	Omit []string
}

// clock waits for the tracker, which every other stage follows, and returns
// when the latest message was stored.
func (c Client) clock(ctx context.Context) (time.Time, error) {
	totals, err := Totals(Ingest).Ask(ctx, c.Bus, None{})
	return totals.Clock, err
}

// downstream asks a service that follows the tracker.
func downstream[Request, Answer any](ctx context.Context, c Client, q bus.Query[Request, Answer], request Request) (answer Answer, err error) {
	if _, err := c.clock(ctx); err != nil {
		return answer, err
	}
	return q.Ask(ctx, c.Bus, request)
}

// Totals waits for every service and returns the counts.
func (c Client) Totals(ctx context.Context) (listing.Totals, error) {
	sum, err := Totals(Ingest).Ask(ctx, c.Bus, None{})
	for _, service := range []string{Attestor, Verifier} {
		if err != nil {
			break
		}
		var own listing.Totals
		own, err = Totals(service).Ask(ctx, c.Bus, None{})
		sum = sum.Plus(own)
	}
	return sum, err
}

// Commitments returns a page of commitments.
func (c Client) Commitments(ctx context.Context, f listing.Filter) (listing.Page[events.Commitment], error) {
	return Commitments.Ask(ctx, c.Bus, f)
}

// Artefacts returns a page of the artefact store's names.
func (c Client) Artefacts(ctx context.Context, f listing.Filter) (listing.Page[events.StoredArtefact], error) {
	return Artefacts.Ask(ctx, c.Bus, f)
}

// Attestations returns a page of attestations.
func (c Client) Attestations(ctx context.Context, f listing.Filter) (listing.Page[events.Attestation], error) {
	if c.omits(Attestor) {
		return listing.Page[events.Attestation]{}, nil
	}
	return downstream(ctx, c, Attestations, f)
}

// The states that a filter can ask of findings.
const (
	Unacknowledged = "open"
	Acknowledged   = "acknowledged"
)

// Findings returns a page of every stage's findings, by time.
func (c Client) Findings(ctx context.Context, f listing.Filter) (listing.Page[events.Finding], error) {
	page, err := merged(ctx, c, f, Findings, listing.FindingKey, Ingest, Attestor, Verifier)
	if err != nil || len(page.Rows) == 0 {
		return page, err
	}
	ids := make([]string, len(page.Rows))
	for i, finding := range page.Rows {
		ids[i] = finding.ID
	}
	reasons, err := Acknowledgements.Ask(ctx, c.Bus, ids)
	for i, id := range ids {
		page.Rows[i].Acknowledged = reasons[id]
	}
	page.Rows = slices.DeleteFunc(page.Rows, func(finding events.Finding) bool {
		return f.State != "" && (f.State == Acknowledged) != (finding.Acknowledged != "")
	})
	return page, err
}

// Rejections returns a page of rejected messages, by time.
func (c Client) Rejections(ctx context.Context, f listing.Filter) (listing.Page[events.Rejection], error) {
	return merged(ctx, c, f, Rejections, listing.RejectionKey, Ingest, Verifier)
}

func merged[V any](ctx context.Context, c Client, f listing.Filter, of func(string) Paged[V], key func(V) string, services ...string) (listing.Page[V], error) {
	services = slices.DeleteFunc(services, c.omits)
	pages := make([]listing.Page[V], len(services))
	for i, service := range services {
		var err error
		if pages[i], err = of(service).Ask(ctx, c.Bus, f); err != nil {
			return listing.Page[V]{}, err
		}
	}
	return listing.Merge(f, key, pages...), nil
}

// Scores returns a page of the agents' overall trust.
func (c Client) Scores(ctx context.Context, f listing.Filter) (listing.Page[trust.Score], error) {
	now, err := c.clock(ctx)
	if err != nil {
		return listing.Page[trust.Score]{}, err
	}
	return Scores.Ask(ctx, c.Bus, TrustRequest{f, now})
}

// Explain returns an agent's trust with what lies behind it.
func (c Client) Explain(ctx context.Context, agent string) (trust.Explanation, error) {
	now, err := c.clock(ctx)
	if err != nil {
		return trust.Explanation{}, err
	}
	return Explain.Ask(ctx, c.Bus, TrustRequest{listing.Filter{Agent: agent}, now})
}

// Heads returns a page of the ledgers' heads.
func (c Client) Heads(ctx context.Context, f listing.Filter) (listing.Page[ledger.Head], error) {
	return downstream(ctx, c, Heads, f)
}

// Ledger returns an agent's whole ledger, holdouts included.
func (c Client) Ledger(ctx context.Context, agent string) (refusal.Ledger, error) {
	l := refusal.Ledger{Agent: agent}
	for {
		page, err := downstream(ctx, c, Records, ledger.Span{Agent: agent, From: uint64(len(l.Records))})
		if err != nil || len(page) == 0 {
			return l, err
		}
		l.Records = append(l.Records, page...)
	}
}
