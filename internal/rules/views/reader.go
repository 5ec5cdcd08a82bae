package views

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// A Reader asks the services, and puts together what takes more than one answer.
// It asks in the order of the pipeline, and each service first catches up with its
// own input, so an answer reflects every message stored before the question.
type Reader struct {
	// Local has the state that is in this process, by service. It is for one goroutine.
	Local map[string]Snapshot
	// Remote puts a query to any other service, and fills in the answer.
	Remote func(ctx context.Context, service, name string, request, answer any) error
	// Texts reads what facts never repeat.
	Texts Texts
	// WaitingOn, if it is set, says why each of some live commitments is offered to nobody, if it is not.
	WaitingOn func(ctx context.Context, ids []uint64) (map[uint64]string, error)
	// Omit lists services that are not to be asked for their part of totals,
	// findings, rejections, attestations and traces.
	Omit []string
}

// asked returns those of the services that are not omitted.
func (r Reader) asked(services ...string) []string {
	return slices.DeleteFunc(services, func(service string) bool { return slices.Contains(r.Omit, service) })
}

// clock waits for the tracker, and returns when the latest message was stored.
func (r Reader) clock(ctx context.Context) (time.Time, error) {
	totals, err := Totals[Ingest].AskAlone(ctx, r, None{})
	return totals.Clock, err
}

// Totals waits for every service and returns the counts.
func (r Reader) Totals(ctx context.Context) (listing.Totals, error) {
	sum, err := Totals[Ingest].AskAlone(ctx, r, None{})
	for _, service := range r.asked(Attestor, Verifier) {
		if err != nil {
			break
		}
		var own listing.Totals
		own, err = Totals[service].AskAlone(ctx, r, None{})
		sum.Counts = sum.Plus(own.Counts)
	}
	return sum, err
}

// Rules returns the version in force.
func (r Reader) Rules(ctx context.Context) (events.Rules, error) { return Rules.Ask(ctx, r, None{}) }

// Commitments returns a page of commitments.
func (r Reader) Commitments(ctx context.Context, f listing.Filter) (listing.Page[events.Commitment], error) {
	page, err := Commitments.Ask(ctx, r, f)
	var rows []*events.Commitment
	for i := range page.Rows {
		rows = append(rows, &page.Rows[i])
	}
	return page, cmp.Or(err, r.addWaitingOn(ctx, rows...))
}

func (r Reader) addWaitingOn(ctx context.Context, all ...*events.Commitment) error {
	var open []uint64
	for _, c := range all {
		if c.State == events.StateOpen {
			open = append(open, c.ID)
		}
	}
	if len(open) == 0 || r.WaitingOn == nil {
		return nil
	}
	why, err := r.WaitingOn(ctx, open)
	for _, c := range all {
		c.WaitingOn = why[c.ID]
	}
	return err
}

// Attestations returns a page of attestations.
func (r Reader) Attestations(ctx context.Context, f listing.Filter) (listing.Page[events.Attestation], error) {
	if slices.Contains(r.Omit, Attestor) {
		return listing.Page[events.Attestation]{}, nil
	}
	return Attestations.Ask(ctx, r, f)
}

// The states that a filter can ask of findings.
const (
	Unacknowledged = "open"
	Acknowledged   = "acknowledged"
)

// Findings returns a page of every stage's findings, by time.
func (r Reader) Findings(ctx context.Context, f listing.Filter) (listing.Page[events.Finding], error) {
	page, err := merged(ctx, r, f, Findings, listing.FindingKey, Ingest, Attestor, Verifier)
	if err != nil || len(page.Rows) == 0 {
		return page, err
	}
	ids := make([]string, len(page.Rows))
	for i, finding := range page.Rows {
		ids[i] = finding.ID
	}
	reasons, err := acknowledgements.Ask(ctx, r, ids)
	for i, id := range ids {
		page.Rows[i].Acknowledged = reasons[id]
	}
	page.Rows = slices.DeleteFunc(page.Rows, func(finding events.Finding) bool {
		return f.State != "" && (f.State == Acknowledged) != (finding.Acknowledged != "")
	})
	if err == nil && f.Details {
		err = r.addDetails(ctx, page.Rows)
	}
	return page, err
}

// Rejections returns a page of rejected messages, by time.
func (r Reader) Rejections(ctx context.Context, f listing.Filter) (listing.Page[events.Rejection], error) {
	return merged(ctx, r, f, rejections, listing.RejectionKey, Ingest, Verifier)
}

// A Paged is a query for one page of a list.
type Paged[V any] = Query[listing.Filter, listing.Page[V]]

func merged[V any](ctx context.Context, r Reader, f listing.Filter, of map[string]Paged[V], key func(V) string, services ...string) (listing.Page[V], error) {
	var pages []listing.Page[V]
	for _, service := range r.asked(services...) {
		page, err := of[service].AskAlone(ctx, r, f)
		if err != nil {
			return page, err
		}
		pages = append(pages, page)
	}
	return listing.Merge(f, key, pages...), nil
}

// Heads returns a page of the ledgers' heads.
func (r Reader) Heads(ctx context.Context, f listing.Filter) (listing.Page[ledger.Head], error) {
	return Heads.Ask(ctx, r, f)
}

// Ledger returns an agent's whole ledger, holdouts included.
func (r Reader) Ledger(ctx context.Context, agent string) (refusal.Ledger, error) {
	l := refusal.Ledger{Agent: agent}
	for {
		page, err := Records.Ask(ctx, r, ledger.Span{Agent: agent, From: uint64(len(l.Records))})
		if err != nil || len(page) == 0 {
			return l, err
		}
		l.Records = append(l.Records, page...)
	}
}
