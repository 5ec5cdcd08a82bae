// Package report gathers the state of a system or of an audited file, and
// writes it for a person.
package report

import (
	"context"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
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
	totals, err := s.Totals(ctx)
	r := Report{AsOf: totals.Clock, Messages: totals.Messages, Duplicates: totals.Duplicates}
	if err == nil {
		r.Rules, err = s.Rules(ctx)
	}
	for _, rejection := range all(ctx, &err, s.Rejections) {
		r.Rejected = append(r.Rejected, Rejected{
			Stream: rejection.Stream, Seq: rejection.Seq, Agent: rejection.Agent, Field: rejection.Field, Reason: rejection.Reason,
		})
	}
	r.Commitments = all(ctx, &err, func(ctx context.Context, f listing.Filter) (listing.Page[events.Commitment], error) {
		if depth == Printed {
			f.State = commitment.Live
		}
		return s.Commitments(ctx, f)
	})
	if depth == Whole {
		r.Attestations = all(ctx, &err, s.Attestations)
	} else {
		r.Unlisted = max(int(totals.Commitments)-len(r.Commitments), 0)
	}
	r.Findings = all(ctx, &err, s.Findings)
	r.Trust = all(ctx, &err, s.Scores)
	r.Refusals = all(ctx, &err, s.Heads)
	r.SimilarNames = r.similarNames()
	return r, err
}

// all reads a whole list, unless an earlier one has failed.
func all[V any](ctx context.Context, err *error, page func(context.Context, listing.Filter) (listing.Page[V], error)) (rows []V) {
	if *err == nil {
		rows, *err = listing.Collect(ctx, listing.Filter{}, page)
	}
	return rows
}
