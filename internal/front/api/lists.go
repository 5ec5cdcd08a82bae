package api

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
)

// Rules returns the version of the rules that is in force.
func (c Client) Rules(ctx context.Context) (events.Rules, error) {
	rules, err := Get[Rules](ctx, c, "/v1/rules", nil)
	if HasStatus(err, http.StatusNotFound) {
		return events.Rules1, nil // The first release has no such route.
	}
	return rules.InForce, err
}

// Totals waits for every service to catch up, and returns the counts.
func (c Client) Totals(ctx context.Context) (listing.Totals, error) {
	return Get[listing.Totals](ctx, c, "/v1/totals", nil)
}

// Rejections returns a page of rejected messages.
func (c Client) Rejections(ctx context.Context, f listing.Filter) (listing.Page[events.Rejection], error) {
	return Get[listing.Page[events.Rejection]](ctx, c, "/v1/rejections", Parameters(f))
}

// Commitments returns a page of commitments.
func (c Client) Commitments(ctx context.Context, f listing.Filter) (listing.Page[events.Commitment], error) {
	return Get[listing.Page[events.Commitment]](ctx, c, "/v1/commitments", Parameters(f))
}

// Attestations returns a page of attestations.
func (c Client) Attestations(ctx context.Context, f listing.Filter) (listing.Page[events.Attestation], error) {
	return Get[listing.Page[events.Attestation]](ctx, c, "/v1/attestations", Parameters(f))
}

// Findings returns a page of findings.
func (c Client) Findings(ctx context.Context, f listing.Filter) (listing.Page[events.Finding], error) {
	return Get[listing.Page[events.Finding]](ctx, c, "/v1/findings", Parameters(f))
}

// Scores returns a page of the agents' overall trust.
func (c Client) Scores(ctx context.Context, f listing.Filter) (listing.Page[trust.Score], error) {
	return Get[listing.Page[trust.Score]](ctx, c, "/v1/trust", Parameters(f))
}

// Explain returns an agent's trust with what lies behind it.
func (c Client) Explain(ctx context.Context, q trust.Question) (trust.Explanation, error) {
	parameters := Parameters(listing.Filter{Since: q.Since, Until: q.Until})
	for name, value := range map[string]string{"agentversion": q.Version, "against": q.Against} {
		if value != "" {
			parameters.Set(name, value)
		}
	}
	return Get[trust.Explanation](ctx, c, Path("/v1/trust", q.Agent), parameters)
}

// Heads returns a page of the ledgers' heads.
func (c Client) Heads(ctx context.Context, f listing.Filter) (listing.Page[ledger.Head], error) {
	return Get[listing.Page[ledger.Head]](ctx, c, "/v1/ledgers", Parameters(f))
}

// Export returns a bundle of the record, to be read and closed.
func (c Client) Export(ctx context.Context, s bundle.Selection, fromSnapshot bool) (io.ReadCloser, error) {
	parameters := Parameters(listing.Filter{Channel: s.Channel, Since: s.Since, Until: s.Until})
	parameters.Set("full", strconv.FormatBool(s.Full))
	if fromSnapshot {
		parameters.Set("from_snapshot", "true")
	}
	return c.Stream(ctx, http.MethodGet, "/v1/export?"+parameters.Encode(), "", nil)
}

// ExportPacked returns the record with nothing closed, as [bundle.PackedType] if the server knows that.
func (c Client) ExportPacked(ctx context.Context, fromSnapshot bool) (io.ReadCloser, error) {
	c.accept = bundle.PackedType
	return c.Export(ctx, bundle.Selection{Full: true}, fromSnapshot)
}

// Entries returns a page of an agent's entries.
func (c Client) Entries(ctx context.Context, v ledger.View) (listing.Page[ledger.Row], error) {
	parameters := Parameters(v.Filter)
	parameters.Del("agent")
	parameters.Set("full", strconv.FormatBool(v.Full))
	return Get[listing.Page[ledger.Row]](ctx, c, Path("/v1/ledgers", v.Agent)+"/entries", parameters)
}

// Parameters returns a filter as the routes of lists take it.
func Parameters(f listing.Filter) url.Values {
	values := url.Values{}
	set := func(name, value string, given bool) {
		if given && value != "" {
			values.Set(name, value)
		}
	}
	for name, value := range map[string]string{
		"agent": f.Agent, "channel": f.Channel, "correlation_id": f.CorrelationID, "state": f.State, "kind": f.Kind, "after": f.After,
	} {
		set(name, value, true)
	}
	set("since", f.Since.UTC().Format(time.RFC3339Nano), !f.Since.IsZero())
	set("until", f.Until.UTC().Format(time.RFC3339Nano), !f.Until.IsZero())
	set("details", "true", f.Details)
	set("order", "newest", f.Newest)
	set("limit", strconv.Itoa(f.Limit), f.Limit != 0)
	return values
}
