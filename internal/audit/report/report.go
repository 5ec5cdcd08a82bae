// Package report gathers the state of a system or of an audited file, and
// writes it for a person.
package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/text/screen"
)

// A Report is the whole state at one time.
type Report struct {
	AsOf         time.Time            `json:"as_of,omitzero"`
	Rules        events.Rules         `json:"rules"` // The version in force.
	Messages     uint64               `json:"messages"`
	Duplicates   uint64               `json:"duplicates"`
	Rejected     []Rejected           `json:"rejected"`
	Commitments  []events.Commitment  `json:"commitments"`
	Attestations []events.Attestation `json:"attestations"`
	Findings     []events.Finding     `json:"findings"`
	Trust        []trust.Score        `json:"trust"`
	Refusals     []ledger.Head        `json:"refusals"`
	SimilarNames []SimilarNames       `json:"similar_names,omitempty"`

	// Failures have no retry that stands for them, and Challenges are by others than the
	// requester. They need attention, though neither is a finding.
	Failures   []events.Commitment  `json:"failures"`
	Challenges []events.Attestation `json:"challenges"`
	// Doubts are advice on the DONEs that nobody has looked at, the highest first, if they were asked for.
	Doubts       []doubt.Doubt  `json:"doubts,omitzero"`
	DoubtQuality *doubt.Quality `json:"doubt_quality,omitzero"`
	// Since and Until are the window, if there is one. The counts, trust and
	// refusals are of all time even so.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Forgotten is the time before which closed work and its findings are gone, though the counts and trust have them.
	Forgotten time.Time `json:"forgotten,omitzero"`
	// Notes say what a reader must know to weigh the rest.
	Notes []string `json:"notes,omitempty"`
	// Unlisted counts the commitments that the depth left out.
	Unlisted int `json:"-"`
}

// A Depth says how much of the state to gather.
type Depth bool

// The depths.
const (
	Whole Depth = true
	// Printed is what [Report.Print] shows: no attestations, and only live commitments.
	Printed Depth = false
)

// Rejected is a message that was not accepted, and where it is: in a file or
// in a stream.
type Rejected struct {
	File   string `json:"file,omitzero"`
	Line   int    `json:"line,omitzero"`
	Stream string `json:"stream,omitzero"`
	Seq    uint64 `json:"seq,omitzero"`
	Agent  string `json:"agent,omitzero"`
	Field  string `json:"field"`
	Reason string `json:"reason"`
}

// A Lister is state that can be paged through.
type Lister interface {
	// Totals returns once the source has caught up.
	Totals(context.Context) (listing.Totals, error)
	Rules(context.Context) (events.Rules, error)
	Rejections(context.Context, listing.Filter) (listing.Page[events.Rejection], error)
	Commitments(context.Context, listing.Filter) (listing.Page[events.Commitment], error)
	Attestations(context.Context, listing.Filter) (listing.Page[events.Attestation], error)
	Findings(context.Context, listing.Filter) (listing.Page[events.Finding], error)
	Scores(context.Context, listing.Filter) (listing.Page[trust.Score], error)
	Heads(context.Context, listing.Filter) (listing.Page[ledger.Head], error)
}

// Gather reads a source.
func Gather(ctx context.Context, s Lister, depth Depth) (Report, error) {
	return GatherWithin(ctx, s, depth, time.Time{}, time.Time{})
}

// GatherWithin reads what happened between two times, with the commitments that were then owed.
func GatherWithin(ctx context.Context, s Lister, depth Depth, since, until time.Time) (Report, error) {
	window := listing.Filter{Since: since, Until: until}
	totals, err := s.Totals(ctx)
	r := Report{AsOf: totals.Clock, Messages: totals.Messages, Duplicates: totals.Duplicates, Since: since, Until: until, Forgotten: totals.Forgotten}
	if n := totals.WaitingTraces; n > 0 {
		r.Notes = []string{fmt.Sprintf("This leaves out %s whose spans may not all have come. Ask again shortly.", screen.Count(n, "trace"))}
	}
	if err == nil {
		r.Rules, err = s.Rules(ctx)
	}
	for _, rejection := range all(ctx, &err, window, s.Rejections) {
		r.Rejected = append(r.Rejected, Rejected{
			Stream: rejection.Stream, Seq: rejection.Seq, Agent: rejection.Agent, Field: rejection.Field, Reason: rejection.Reason,
		})
	}
	if depth == Printed && window == (listing.Filter{}) {
		r.Commitments = all(ctx, &err, listing.Filter{State: commitment.Live}, s.Commitments)
		r.Unlisted = max(int(totals.Commitments)-len(r.Commitments), 0)
	} else {
		r.Commitments = slices.DeleteFunc(all(ctx, &err, listing.Filter{Until: until}, s.Commitments),
			func(c events.Commitment) bool { return !c.State.Live() && c.Ended.Before(since) })
	}
	if depth == Whole {
		r.Attestations = all(ctx, &err, window, s.Attestations)
	}
	r.Failures = slices.DeleteFunc(all(ctx, &err, listing.Filter{State: string(events.StateFailed)}, s.Commitments),
		func(c events.Commitment) bool { return c.Retried || !window.During(c.Ended) })
	r.Challenges = slices.DeleteFunc(all(ctx, &err, listing.Filter{Kind: string(events.Challenged), Since: since, Until: until}, s.Attestations),
		func(a events.Attestation) bool { return a.Revoked || a.Reviewer == a.Requester })
	r.Findings = all(ctx, &err, window, s.Findings)
	r.Trust = all(ctx, &err, listing.Filter{}, s.Scores)
	r.Refusals = all(ctx, &err, listing.Filter{}, s.Heads)
	r.SimilarNames = r.similarNames()
	if err == nil {
		err = r.addDetails(ctx, s)
	}
	return r, err
}

// addDetails gives the newest findings that rest on checks their detail.
func (r *Report) addDetails(ctx context.Context, s Lister) error {
	for _, kind := range []events.FindingKind{events.FindingFalseDone, events.FindingUnverified} {
		if !slices.ContainsFunc(r.Findings, func(f events.Finding) bool { return f.Kind == kind }) {
			continue
		}
		page, err := s.Findings(ctx, listing.Filter{Kind: string(kind), Since: r.Since, Until: r.Until, Newest: true, Details: true})
		if err != nil {
			return err
		}
		details := map[string]string{}
		for _, f := range page.Rows {
			details[f.ID] = f.Detail
		}
		for i, f := range r.Findings {
			r.Findings[i].Detail = cmp.Or(f.Detail, details[f.ID])
		}
	}
	return nil
}

// all reads a whole list, unless an earlier one has failed.
func all[V any](ctx context.Context, err *error, f listing.Filter, page listing.Fetch[V]) (rows []V) {
	if *err == nil {
		rows, *err = listing.Collect(ctx, f, page)
	}
	return rows
}
